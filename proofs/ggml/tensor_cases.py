"""Cases of any op but attention: each operand's type, shape and layout, and the other arguments.

Products and element-wise ops can also be spelt as test-backend-ops spells them.
"""

from collections.abc import Callable, Iterator, Mapping

from kernspec.proofs.cases import Fields, whole_numbers
from kernspec.proofs.ggml.cases import TreeSpeller
from kernspec.proofs.ggml.fusions import THEN
from kernspec.proofs.solving.run import Run
from kernspec.proofs.solving.space import Point
from kernspec.spec.errors import InputError
from kernspec.spec.ops import tensors


def listed(*numbers: int) -> str:
    return f"[{','.join(map(str, numbers))}]"


class Taken:
    """Fields of a class of test-backend-ops, which are removed from a case as they are read."""

    def __init__(self, fields: Fields) -> None:
        self.fields = fields

    def text(self, name: str, default: str) -> str:
        return self.fields.pop(name, default)

    def number(self, name: str, default: int) -> int:
        return whole_numbers(name, self.text(name, str(default)), 1)[0]

    def numbers(self, name: str, *default: int) -> list[int]:
        return whole_numbers(name, self.text(name, listed(*default)), len(default))

    def only_defaults(self, **defaults: int) -> None:
        for name, default in defaults.items():
            if self.number(name, default) != default:
                raise InputError(f"kernspec builds only cases with {name}={default}")


def product(test: Taken) -> Fields:
    m, n, k = (test.number(name, 32) for name in "mnk")
    (b2, b3), (r2, r3) = test.numbers("bs", 10, 10), test.numbers("nr", 2, 2)
    order, padding = test.text("per", "[0,1,2,3]"), max(test.number("k_v", 0) - k, 0)
    test.only_defaults(o=1, src_overlap=0, m_v=0, pad=0, offset_a=0, v=0)
    shapes = {"ne_a": listed(k, m, b2, b3), "ne_b": listed(k, n, b2 * r2, b3 * r3)}
    return shapes | {"permute_a": order, "permute_b": order, "padding": str(padding)}


def expert_product(test: Taken) -> Fields:
    m, n, k = (test.number(name, 32) for name in "mnk")
    experts, used = test.number("n_mats", 8), test.number("n_used", 2)
    test.only_defaults(o=1, m_v=0, ids_offset=0, skip=0)
    return {
        "type_as": test.text("type_a", "f32"),
        "ne_as": listed(k, m, experts, 1),
        "ne_b": listed(k, 1 if test.number("b", 0) else used, n, 1),
        "type_ids": "i32",
        "ne_ids": listed(used, n, 1, 1),
        "padding_ids": str(max(experts - used, 0)),
    }


def broadcast(whole: str, part: str) -> Callable[[Taken], Fields]:
    def translate(test: Taken) -> Fields:
        shape, repeats = test.numbers("ne", 10, 10, 1, 1), test.numbers("nr", 1, 1, 1, 1)
        test.only_defaults(nf=1, perm1=0, src_overlap=0)
        repeated = (size * times for size, times in zip(shape, repeats, strict=True))
        return {f"ne_{whole}": listed(*repeated), f"ne_{part}": listed(*shape)}

    return translate


# For each op, the fields that tell test-backend-ops' spelling, and what reads it.
TRANSLATIONS = {
    "MUL_MAT": ({"m", "n", "k", "bs", "nr"}, product),
    "MUL_MAT_ID": ({"m", "n", "k", "n_mats", "n_used"}, expert_product),
    "REPEAT": ({"nr"}, broadcast("b", "a")),
    **dict.fromkeys(("ADD", "SUB", "MUL", "DIV"), ({"nr"}, broadcast("a", "b"))),
}


class TensorSpeller(TreeSpeller):
    @property
    def operands(self) -> list[str]:
        return [name[3:-3] for name in self.space.axes if name[:3] + name[-3:] == "ne_[0]"]

    def point(self, given: Mapping[str, str], architecture: int) -> Point:
        """`type` and `ne` stand for those of every operand that is not given its own."""
        fields, lists = dict(given), self.lists()
        telling, translate = TRANSLATIONS.get(self.space.op.name, (set(), None))
        if translate and telling & fields.keys():
            fields = translate(Taken(fields)) | fields
        padding = whole_numbers("k_v", fields.pop("padding", "0"), 1)[0]
        for name in {"type", "ne"} & fields.keys() - lists.keys():
            shared = fields.pop(name)
            fields = {f"{name}_{each}": shared for each in self.operands} | fields
        point = super().point(fields, architecture)
        for each in self.operands if padding else ():
            point[f"padding_{each}"] = padding // self.space.types[point[f"type_{each}"]].block
        return point

    def spellings(self, point: Point) -> Iterator[Fields]:
        (fields,) = super().spellings(point)
        if self.space.op.name == "MUL_MAT" and {THEN, "via", "ne_a"} & fields.keys() == {"ne_a"}:
            (k, m, b2, b3), (_, n, c2, c3) = ([point[e] for e in tensors.sizes(x)] for x in "ab")
            sizes = {"m": str(m), "n": str(n), "k": str(k), "bs": listed(b2, b3)}
            tested = {name: fields[name] for name in ("type_a", "type_b")} | sizes
            tested["nr"] = listed(c2 // b2, c3 // b3)
            yield tested
            yield tested | {"per": fields.get("permute_a") or fields.get("permute_b", "[0,2,1,3]")}
        yield fields

    def is_shown(self, name: str, members: list[str], point: Point) -> bool:
        what, _, operand = name.partition("_")
        if what in ("type", "ne") and operand in self.operands:
            return bool(point.get(f"has_{operand}", point.get(f"add_{operand}", 1)))
        unusual = any(point[each] != self.space.axes[each].ordinary for each in members)
        return unusual or name == THEN or (name == "via" and not self.is_first_form)

    def test_line(self, fields: Fields) -> str | None:
        if "bs" not in fields:
            return None
        types = (self.value("type_a", fields[name]) for name in ("type_a", "type_b"))
        others = (text.replace("[", "{").replace("]", "}") for text in list(fields.values())[2:])
        arguments = ", ".join(
            [*(self.catalogue.enumerator("ggml_type", n) for n in types), *others]
        )
        return f"test_cases.emplace_back(new test_mul_mat({arguments}));"

    def test_file_line(self, run: Run) -> str | None:
        """The format has no offsets, no buffer's usage, and no result in place."""
        inputs = run.trace.inputs
        special = ["in_compute_buffer", "inplace", *(f"offset_{each}" for each in self.operands)]
        builder = self.text("via", run.point["via"])
        if (
            builder.endswith("_inplace")
            or THEN in inputs
            or "fused" in builder
            or any(map(inputs.get, special))
        ):
            return None
        return super().test_file_line(run)
