"""kernspec.toml: what a project checks, and the findings that it has accepted."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from attrs import field, frozen

from kernspec.impl.git import top_of
from kernspec.spec.acceptance import Acceptance
from kernspec.spec.architectures import architecture_named
from kernspec.spec.errors import InputError, known
from kernspec.spec.rules import SCOPES

FILE_NAME = "kernspec.toml"
VERSION = 1
PYTHON_TARGET = re.compile(r"(.+\.py)(?::(\w+))?", re.DOTALL)
TOP_KEYS = {
    "version": int,
    "architectures": list,
    "ops": list,
    "policies": list,
    "scope": str,
    "options": dict,
    "domain": dict,
    "accept": list,
}
ACCEPT_KEYS = {
    **dict.fromkeys(("rule", "reason", "op", "file", "function", "code", "where"), str),
    "architectures": list,
    "unknown": bool,
}
KINDS = {
    int: "a whole number",
    str: "text in quotes",
    bool: "true or false",
    list: "a list",
    dict: "a table",
}


@frozen
class Settings:
    path: Path | None = None
    architectures: tuple[str, ...] = ()
    ops: tuple[str, ...] = ()
    policies: tuple[str, ...] = ()  # rules to check besides the default ones
    options: dict[str, str] = field(factory=dict)
    domain: dict[str, str] = field(factory=dict)  # for an op, the inputs that are checked
    accepted: tuple[Acceptance, ...] = ()
    scope: str = ""


def settings_for(target: object, file: str | os.PathLike[str] | None = None) -> Settings:
    """From that file, or the nearest one from the target up to the top of its repository."""
    named = None if file is None else Path(file)
    is_path = isinstance(target, str | os.PathLike)
    folder = Path(target).resolve() if isinstance(target, str | os.PathLike) else Path()
    folder = folder.parent if PYTHON_TARGET.fullmatch(folder.name) else folder
    if named is None and is_path and folder.is_dir():
        top = top_of(folder) or folder
        files = (each / FILE_NAME for each in (folder, *folder.parents) if each.is_relative_to(top))
        named = next(filter(Path.is_file, files), None)
    if named is None:
        return Settings()
    try:
        return read(named, tomllib.loads(named.read_text("utf-8-sig")))
    except OSError as error:
        raise InputError(f"cannot read {named}: {error.strerror}") from error
    except UnicodeError as error:
        raise InputError(f"{named} is not UTF-8 text: save it as UTF-8") from error
    except (tomllib.TOMLDecodeError, InputError) as error:
        raise InputError(f"{named}: {error}") from error


def read(path: Path, table: dict[str, Any]) -> Settings:
    if type(version := table.get("version")) is int and version != VERSION:
        raise InputError(f"it has version {version}, and this kernspec reads version {VERSION}")
    check_keys(table, TOP_KEYS)
    if table and version is None:
        raise InputError(f"it must begin with `version = {VERSION}`")
    for op, text in table.get("domain", {}).items():
        expect(f"domain.{op}", text, str)
    return Settings(
        path,
        tuple(architecture_named(each).name for each in texts(table, "architectures")),
        texts(table, "ops"),
        texts(table, "policies", may_be_empty=True),
        {name: option(name, value) for name, value in table.get("options", {}).items()},
        table.get("domain", {}),
        tuple(acceptance(*each) for each in enumerate(table.get("accept", ()), 1)),
        known("scope", table["scope"], SCOPES) if "scope" in table else "",
    )


def expect(name: str, value: object, kind: type) -> None:
    if type(value) is not kind:
        hint = ": write [[accept]], with two brackets" if name == "accept" else ""
        raise InputError(f"{name} must be {KINDS[kind]}{hint}")


def check_keys(table: Mapping[str, object], kinds: Mapping[str, type]) -> None:
    for key, value in table.items():
        if key not in kinds and key in TOP_KEYS:
            raise InputError(f"{key} must come before the first table")
        expect(key, value, kinds[known("key", key, kinds)])


def texts(table: Mapping[str, Any], key: str, may_be_empty: bool = False) -> tuple[str, ...]:
    if table.get(key) == [] and not may_be_empty:
        raise InputError(f"{key} is empty: leave it out to mean all")
    for each in table.get(key, ()):
        expect(f"each of {key}", each, str)
    return tuple(table.get(key, ()))


def option(name: str, value: object) -> str:
    if name in TOP_KEYS:
        raise InputError(f"{name} must come before the first table")
    if isinstance(value, bool):
        return "ON" if value else "OFF"
    if isinstance(value, list):
        return ";".join(option(name, each) for each in value)
    if not isinstance(value, int):
        expect(f"options.{name}", value, str)
    return str(value)


def acceptance(number: int, table: Any) -> Acceptance:
    try:
        expect("it", table, dict)
        check_keys(table, ACCEPT_KEYS)
        given = {key: each.strip() for key, each in table.items() if isinstance(each, str)}
        for key in ("rule", "reason", *given):
            if not given.get(key):
                raise InputError(f"its {key} is missing or empty")
        if not given.keys() & {"file", "function", "where"}:
            raise InputError("it needs a site (file or function), or inputs (where)")
        if "where" in given and "op" not in given:
            raise InputError("where needs an op, whose parameters it speaks of")
        if "where" in given and table.get("unknown"):
            raise InputError("an unknown verdict has no inputs, so it is accepted by site only")
        cards = tuple(architecture_named(each).name for each in texts(table, "architectures"))
        return Acceptance(**given, architectures=cards, unknown=table.get("unknown", False))
    except InputError as error:
        raise InputError(f"[[accept]] number {number}: {error}") from error
