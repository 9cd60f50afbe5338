"""Runs a user's file of declarations. Nothing is loaded that has not been named."""

import os
import sys
import traceback
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from kernspec.impl.cache import folder_with
from kernspec.impl.dispatch.declaration import Dispatcher
from kernspec.impl.git import LINK, SUBMODULE, Repository, top_of
from kernspec.proofs.targets import Target
from kernspec.settings import PYTHON_TARGET
from kernspec.spec.errors import InputError, known
from kernspec.spec.rules import NAMES, RULES, Rule

PathName = str | os.PathLike[str]
SOURCES = (".py", ".cu", ".cuh", ".h", ".hpp", ".cpp")  # that are read from a revision
_numbers = count()


class Loaded(NamedTuple):
    file: Path
    dispatchers: tuple[Dispatcher, ...]
    rules: tuple[Rule, ...]


def split(named: PathName) -> tuple[Path, str | None]:
    match = PYTHON_TARGET.fullmatch(os.fspath(named))
    if match is None:
        raise InputError(f"{named} is no Python file")
    return Path(match[1]).resolve(), match[2]


def module_of(file: Path) -> ModuleType:
    """Run afresh, as are the modules beside it: another version may have the same names."""
    if not file.is_file():
        raise InputError(f"{file} does not exist")
    module = ModuleType(f"kernspec_declarations_{next(_numbers)}")
    module.__file__, sys.modules[module.__name__] = str(file), module
    before, had_bytecode = set(sys.modules), sys.dont_write_bytecode
    sys.path.insert(0, str(file.parent))
    sys.dont_write_bytecode = True
    try:
        exec(compile(file.read_bytes(), str(file), "exec"), vars(module))
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = (each.lineno for each in reversed(frames) if each.filename == str(file))
        line = next(own, getattr(error, "lineno", None))
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        raise InputError(f"{file}{f':{line}' if line else ''}: {kind}{error}") from error
    finally:
        sys.path.remove(str(file.parent))
        sys.dont_write_bytecode = had_bytecode
        for name in sys.modules.keys() - before:
            home = file.parent / name.partition(".")[0]
            if name.partition(".")[0] != "kernspec" and (
                home.is_dir() or home.with_suffix(".py").exists()
            ):
                del sys.modules[name]
    return module


def rules_of(module: ModuleType) -> tuple[Rule, ...]:
    found = (each for each in vars(module).values() if isinstance(each, Rule))
    own = tuple(each for each in found if each not in RULES)
    for rule in (each for each in own if each.name in NAMES):
        raise InputError(f"{module.__file__}: kernspec has a rule {rule.name} already")
    return own


def rules_in(file: PathName) -> tuple[Rule, ...]:
    if not (rules := rules_of(module_of(Path(file).resolve()))):
        raise InputError(f"{file} declares no rule")
    return rules


def loaded(named: PathName) -> Loaded:
    """With all of a file's dispatchers, unless one is named."""
    file, name = split(named)
    module = module_of(file)
    found = {key: each for key, each in vars(module).items() if isinstance(each, Dispatcher)}
    if not found:
        raise InputError(f"{file} declares no dispatcher: see kernspec.declare")
    chosen = (found[known("dispatcher", name, found)],) if name else tuple(set(found.values()))
    if (
        len({each.op.name for each in chosen}) < len(chosen)
        or len({not e.launcher for e in chosen}) > 1
    ):
        raise InputError(
            f"name one of the dispatchers in {file}, as in {named}:{next(iter(found))}"
        )
    return Loaded(file, tuple(sorted(chosen, key=lambda each: each.op.name)), rules_of(module))


def python_target(named: PathName) -> Target:
    file, dispatchers, rules = loaded(named)
    target: Target
    if dispatchers[0].launcher:
        from kernspec.proofs.launchers.target import LauncherTarget

        target = LauncherTarget(dispatchers, file.parent)
    else:
        from kernspec.proofs.plans.target import PlanTarget

        target = PlanTarget(dispatchers, None, file.parent)
    target.rules = rules
    return target


def at_revision(named: PathName, revision: str) -> str:
    """The same target in a copy of the sources that a commit has in its folder and below."""
    file, name = split(named)
    if (top := top_of(file.parent)) is None:
        raise InputError(f"{revision} is no Python file, and {file.parent} is not a git checkout")
    repository = Repository(top)
    commit, own = repository.commit(revision), file.relative_to(top)
    entries = {
        path: entry.object
        for path, entry in repository.entries(commit).items()
        if entry.mode not in (LINK, SUBMODULE) and path.endswith(SOURCES)
        if Path(path).is_relative_to(own.parent)
    }
    if str(own) not in entries:
        raise InputError(f"{revision} has no {own}")
    contents = repository.contents(commit, list(entries.values()))
    folder = folder_with("revisions", dict(zip(entries, contents, strict=True)))
    return f"{folder / own}{f':{name}' if name else ''}"
