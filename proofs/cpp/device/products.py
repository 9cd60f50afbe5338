"""What the matrix and dot instructions of NVIDIA and AMD take their factors for."""

import re
from collections.abc import Sequence

from kernspec.proofs.cpp.device.kinds import BF16, CODES, F16, F32, F64

DOT_PRODUCT = re.compile(r"call [^@]*@_Z6__dp4a\w+\((.*)\)")  # which the stand-ins give a body
PTX_MATRIX = re.compile(
    r"mma\.\S*(?:row|col)\.(?:row|col)\.(?:satfinite\.)?\w+\.(\w+)"
    r"[^{]*\{(.*?)\}, *\{(.*?)\}, *\{(.*?)\}"
)
OF_FLOATS = re.compile(
    r"llvm\.amdgcn\.(?:mfma|wmma)\.\w+\.[\dx]+\.?(b?f\d\d|xf32)|v_dot\w+_(b?f16) "
)
OF_CODES = re.compile(
    r"dp4a\.|v_dot[48]|v_mul_i32_i24.*BYTE_0"
    r"|llvm\.amdgcn\.(?:[su]+dot[48]|(?:mfma|wmma)\.i32)"
)
FLOATS = {"f16": F16, "bf16": BF16, "f32": F32, "tf32": F32, "xf32": F32, "f64": F64}


def factors(instruction: str, given: Sequence[str]) -> list[tuple[int, str]]:
    """Each with its kind. None, for an instruction that is not known to multiply."""
    if matrix := PTX_MATRIX.match(instruction):
        outputs, numbers = matrix[2].count("$"), re.findall(r"\$(\d+)", matrix[3] + matrix[4])
        return [(FLOATS.get(matrix[1], CODES), given[int(each) - outputs]) for each in numbers]
    first_two = [each for each in given if not each.startswith("i1 ")][:2]
    if floats := OF_FLOATS.match(instruction):
        return [(FLOATS[floats[1] or floats[2]], each) for each in first_two]
    return [(CODES, each) for each in first_two if OF_CODES.match(instruction)]
