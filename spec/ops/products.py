"""Products and copies of block-quantized rows. Parameters keep test-backend-ops' names."""

from collections.abc import Iterator, Mapping
from functools import partial

from kernspec.spec.ops.vocabulary import MOST_VALUES, ElementType, Inputs, Op, Parameter, Shape
from kernspec.spec.terms import Bool, implies, look_up

MOST_SPARE = 2**32  # blocks
ROW_LENGTHS = (256, 512, 768, 1024, 1280, 2048, 4096, 5376)


def layout(operand: str) -> Iterator[Parameter]:
    yield Parameter(f"{operand}_padding", "layout", "spare blocks after a row", most=MOST_SPARE)
    yield Parameter(f"{operand}_offset", "layout", "blocks before the first row", most=MOST_SPARE)


def whole_blocks(
    row: str, operands: str, given: Inputs, types: Mapping[int, ElementType]
) -> Iterator[tuple[Bool, str]]:
    blocks = {number: each.block for number, each in types.items()}
    for kind in (f"type_{each}" for each in operands.split()):
        yield given[row] % look_up(blocks, given[kind]) == 0, f"{row} is not whole {kind} blocks"


def product_conditions(
    given: Inputs, types: Mapping[int, ElementType]
) -> Iterator[tuple[Bool, str]]:
    yield from whole_blocks("k", "a b", given, types)
    yield implies(given["n_mats"] > 0, given["n_used"] <= given["n_mats"]), "n_used exceeds n_mats"


MUL_MAT = Op(
    "MUL_MAT",
    parameters=(
        Parameter("type_a", "type", "type of the weights", "q4_K"),
        Parameter("type_b", "type", "type of the activations", "f32"),
        Parameter("m", "size", "rows of the weights", 1, 1, MOST_VALUES),
        Parameter("n", "size", "columns of the activations, or tokens", 1, 1, MOST_VALUES),
        Parameter("k", "size", "values in a row", 256, 1, MOST_VALUES, usual=ROW_LENGTHS),
        Parameter("n_mats", "layout", "experts; 0 for no ids", 0, 0, 2**20),
        Parameter("n_used", "layout", "experts for each token", 1, 1, 2**20),
        Parameter("b", "flag", "whether a token's experts share one column"),
        Parameter("glu", "glu", "the function of a fused gate", "none"),
        *layout("a"),
        *layout("b"),
    ),
    contract=("rows are whole blocks", "a token uses no more experts than there are"),
    conditions=product_conditions,
    shapes=(Shape(("m", "k"), "type_a"), Shape(("n", "k"), "type_b"), Shape(("m", "n", "n_used"))),
    layouts=({"a_padding": 1}, {"b_offset": 1}, {"n_mats": 2}),
    also_counts=(("n_used", ""),),
    enumerations={"glu": {"none": 0, "swiglu": 1, "geglu": 2}},
)

SIZES = tuple(f"ne[{axis}]" for axis in range(4))
CPY = Op(
    "CPY",
    parameters=(
        Parameter("type_src", "type", "type of the source", "f32"),
        Parameter("type_dst", "type", "type of the result", "f16"),
        *(
            Parameter(
                name, "size", "values along an axis", ordinary, 1, MOST_VALUES, usual=(ordinary,)
            )
            for name, ordinary in zip(SIZES, (256, 1, 1, 1), strict=True)
        ),
        *layout("src"),
        *layout("dst"),
    ),
    contract=("rows are whole blocks",),
    conditions=partial(whole_blocks, SIZES[0], "src dst"),
    shapes=(Shape(SIZES, "type_src"), Shape(SIZES, "type_dst")),
    layouts=({"src_padding": 1}, {"dst_offset": 1}),
)
