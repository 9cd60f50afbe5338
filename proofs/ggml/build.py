"""What a tree's own build would compile for each architecture, and with which flags."""

import json
import pickle
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from attrs import frozen

from kernspec.impl.cache import cached_bytes, digest, folder_with
from kernspec.impl.clang import Flags
from kernspec.proofs.ggml import cmake
from kernspec.proofs.ggml.names import SWITCHES
from kernspec.proofs.ggml.recipe import Library, Recipe, read_recipe
from kernspec.proofs.ggml.tree import Tree
from kernspec.spec.architectures import Architecture, Vendor
from kernspec.spec.errors import InputError, known

NATIVE_ARCHITECTURE = "kernspec_compiled_architecture()"
CMAKE_OPTIONS = {
    *("CMAKE_BUILD_TYPE", "CMAKE_CUDA_ARCHITECTURES", "CMAKE_HIP_ARCHITECTURES"),
    *("GPU_TARGETS", "AMDGPU_TARGETS"),
    *(f"CMAKE_{language}_FLAGS" for language in ("C", "CXX", "CUDA", "HIP")),
}


@frozen
class Build:
    vendor: Vendor
    architectures: tuple[Architecture, ...]
    backend_sources: tuple[Path, ...]
    backend_flags: Flags
    base_sources: tuple[Path, ...]
    base_flags: Flags
    compiled_architectures: tuple[int, ...] | None  # as in 610; None for HIP and native builds
    absent_packages: tuple[str, ...] = ()  # optional ones, such as NCCL, taken to be missing


def configure(
    tree: Tree, architectures: Sequence[Architecture], options: Mapping[str, str]
) -> list[Build]:
    """Release builds, one for each set of architectures that come out alike.

    `options` are CMake's. Each architecture is built natively, unless they say otherwise.
    """
    options = {name.partition(":")[0]: value for name, value in options.items()}
    if _is_on(options.get("GGML_MUSA", "")):
        raise InputError("GGML_MUSA asks for a MUSA build, and kernspec does not analyse MUSA")
    builds = []
    for vendor in dict.fromkeys(each.vendor for each in architectures):
        cards = [each for each in dict.fromkeys(architectures) if each.vendor == vendor]
        for switch in (each for each in SWITCHES[vendor] if not _is_on(options.get(each, "ON"))):
            raise InputError(f"{cards[0].name} cannot be checked with {switch} off")
        recipes = _cached_recipes(tree, cards, options)
        for recipe in dict.fromkeys(recipes):
            alike = tuple(card for card, own in zip(cards, recipes, strict=True) if own == recipe)
            builds.append(_build(tree, alike, recipe))
    return builds


def _is_on(value: str) -> bool:
    return not re.fullmatch(r"|0|OFF|NO|N|FALSE|IGNORE|(.*-)?NOTFOUND", value.upper())


def _cached_recipes(
    tree: Tree, cards: list[Architecture], options: Mapping[str, str]
) -> list[Recipe]:
    code = [
        Path(__file__).with_name(f"{name}.py") for name in ("build", "cmake", "names", "recipe")
    ]
    logic = (path.read_bytes() for path in code + sorted(cmake.TOOLKIT.glob("*.cmake")))
    key = digest(tree.digest, repr(sorted(options.items())), *(each.name for each in cards), *logic)
    packed = cached_bytes("builds", key, lambda: pickle.dumps(_recipes(tree, cards, options)))
    recipes: list[Recipe] = pickle.loads(packed)
    return recipes


def _recipes(tree: Tree, cards: list[Architecture], options: Mapping[str, str]) -> list[Recipe]:
    # Only running the tree's CMake code for each card can tell that it treats them alike.
    with cmake.workspace(tree) as space:
        if options:
            names = sorted(cmake.option_names(tree) | CMAKE_OPTIONS)
            for name in options:
                known("CMake option", name, names)
        return [_recipe(space, card, options) for card in cards]


def _switches(tree: Tree) -> dict[str, str]:
    """For each vendor. Newer trees refuse the older names."""
    declared = cmake.declared_options(tree)
    return {
        vendor: next((name for name in names if name in declared), names[0])
        for vendor, names in SWITCHES.items()
    }


def _settings(tree: Tree, card: Architecture, options: Mapping[str, str]) -> dict[str, str]:
    settings = {"CMAKE_BUILD_TYPE": "Release"}
    if card.vendor == "cuda":
        number = card.name.removeprefix("sm_")
        settings["KERNSPEC_NATIVE"] = f"{number}-real"
        # With GGML_NATIVE off, the tree picks its own list.
        if _is_on(options.get("GGML_NATIVE", "ON")):
            settings["CMAKE_CUDA_ARCHITECTURES"] = number
    else:
        lists = ("CMAKE_HIP_ARCHITECTURES", "GPU_TARGETS", "AMDGPU_TARGETS")
        chosen = next((options[name] for name in lists if name in options), card.name)
        settings |= dict.fromkeys(lists, chosen)
    switches = {
        name: "ON" if vendor == card.vendor else "OFF" for vendor, name in _switches(tree).items()
    }
    return {**settings, **options, **switches}


def _recipe(space: cmake.Workspace, card: Architecture, options: Mapping[str, str]) -> Recipe:
    settings = _settings(space.tree, card, options)
    native = 100 * card.major + 10 * card.minor if card.vendor == "cuda" else None
    evaluation = space.evaluate(settings)
    recipe = read_recipe(space, evaluation, native)
    for probe in evaluation.probes:
        try:
            otherwise = space.evaluate(settings | {probe: "FALSE"})
        except cmake.CMakeError:
            continue  # no build exists in which this test fails
        if read_recipe(space, otherwise, native) != recipe:
            raise InputError(
                f"the build depends on a test compilation, which kernspec cannot make: "
                f"give its result with -D {probe}=ON or -D {probe}=OFF"
            )
    return recipe


def _build(tree: Tree, cards: tuple[Architecture, ...], recipe: Recipe) -> Build:
    places = _Places(tree, folder_with("generated", dict(recipe.generated)), recipe)
    vendor, compiled = cards[0].vendor, recipe.compiled_architectures
    listed = ",".join(map(str, compiled)) if compiled else NATIVE_ARCHITECTURE
    implied = (f"__CUDA_ARCH_LIST__={listed}",) if vendor == "cuda" else ()
    return Build(
        vendor,
        cards,
        places.sources(recipe.backend),
        places.flags(recipe.backend, vendor, implied),
        places.sources(recipe.base),
        places.flags(recipe.base, None, ()),
        compiled,
        recipe.absent_packages,
    )


@frozen
class _Places:
    """Turns a recipe's paths into those of the checkout and of the cached generated files."""

    tree: Tree
    generated: Path
    recipe: Recipe

    def path(self, name: str) -> Path:
        top, _, rest = name.partition("/")
        return self.tree.root / rest if top == "tree" else self.generated / name

    def sources(self, library: Library) -> tuple[Path, ...]:
        for name in self.written_into_tree().intersection(library.sources):
            raise InputError(f"the build writes {self.path(name)}: kernspec cannot read it there")
        return tuple(map(self.path, library.sources))

    def flags(self, library: Library, vendor: Vendor | None, implied: tuple[str, ...]) -> Flags:
        options = library.options
        arguments = [*options.arguments, *self.overlay()]
        for name in options.forced_includes:
            arguments += ["-include", str(self.path(name))]
        return Flags(
            options.defines + implied,
            tuple(self.include_folder(name) for name in options.includes),
            vendor,
            library.standard,
            library.c_standard,
            tuple(arguments),
        )

    def include_folder(self, name: str) -> Path:
        """Refuses a folder whose headers could change without changing the tree's digest."""
        folder = self.path(name)
        covered = [self.tree.ggml / part for part in ("include", "src")] + [self.generated]
        if not any(map(folder.is_relative_to, covered)) and folder.exists():
            raise InputError(
                f"the build takes headers from {folder}, which is outside ggml's include and src"
            )
        return folder

    def written_into_tree(self) -> set[str]:
        return {name for name, _ in self.recipe.generated if name.startswith("tree/")}

    def overlay(self) -> list[str]:
        """Shows clang, at their places in the checkout, the files that CMake would write there."""
        files = [
            {
                "type": "file",
                "name": str(self.path(name)),
                "external-contents": str(self.generated / name),
            }
            for name in sorted(self.written_into_tree())
        ]
        if not files:
            return []
        overlay = json.dumps({"version": 0, "use-external-names": False, "roots": files}).encode()
        return ["-ivfsoverlay", str(folder_with("generated", {"overlay": overlay}) / "overlay")]
