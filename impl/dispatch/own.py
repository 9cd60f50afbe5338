"""Our own dispatchers, each with the op that it serves."""

from attrs import evolve

from kernspec.impl.dispatch import attention, dependence, matvec
from kernspec.impl.dispatch.convert import dispatch_convert
from kernspec.impl.dispatch.declaration import Dispatcher
from kernspec.impl.dispatch.operands import (
    BEST,
    attention_arguments,
    convert_arguments,
    matvec_arguments,
)
from kernspec.spec import semantics
from kernspec.spec.ops import FLASH_ATTN_EXT
from kernspec.spec.ops.products import CPY, MUL_MAT
from kernspec.spec.ops.vocabulary import Op, Parameter

GGML_ONLY = ("prec", "n_kv_max", "kv_rows")


def with_routes(op: Op, routes: tuple[str, ...]) -> Op:
    own = (each for each in op.parameters if each.name not in GGML_ONLY)
    names = {name: number for number, name in enumerate((BEST, *routes))}
    return evolve(
        op,
        parameters=(*own, Parameter("route", "route", "the route that is insisted on", BEST)),
        enumerations={**op.enumerations, "route": names},
    )


ATTENTION = Dispatcher(
    with_routes(FLASH_ATTN_EXT, attention.ROUTES),
    attention_arguments,
    ("q", "k", "v", "mask", "sinks"),
    attention.dispatch_attention,
    semantics=semantics.ATTENTION,
    dependence=dependence.ATTENTION,
)
MATVEC = Dispatcher(
    with_routes(MUL_MAT, matvec.ROUTES),
    matvec_arguments,
    ("weights", "x", "gate", "ids"),
    matvec.dispatch_matvec,
    semantics=semantics.PRODUCT,
    dependence=dependence.PRODUCT,
)
CONVERT = Dispatcher(
    CPY,
    convert_arguments,
    ("x",),
    dispatch_convert,
    semantics=semantics.CONVERSION,
    dependence=dependence.CONVERSION,
)
DISPATCHERS = (ATTENTION, MATVEC, CONVERT)
