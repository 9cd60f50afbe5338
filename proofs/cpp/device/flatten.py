"""Makes each kernel one function, with its variables in registers."""

import re

from kernspec.proofs.cpp.device.retarget import DYNAMIC_SHARED, for_the_cpu
from kernspec.proofs.cpp.ir.rewrite import target_machine
from kernspec.proofs.cpp.recorder import FIRST_REGION, REGION_SIZE

SHARED_START = FIRST_REGION + 1500 * REGION_SIZE  # beyond the host's buffers
ROUNDS = 3  # a call through a constant pointer is seen only once its variable is gone


def flattened(text: str) -> str:
    """Device IR as the executor reads it. Dynamic shared memory lies at `SHARED_START`."""
    import llvmlite.binding as llvm

    text = re.sub(r"(?m)^(attributes .*)\bnoinline\b", r"\1alwaysinline", text)
    text = re.sub(r' "target-(?:cpu|features)"="[^"]*"', "", text)  # the passes run as for x86
    parsed = llvm.parse_assembly(text, llvm.create_context())
    for _ in range(ROUNDS):
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_always_inliner_pass()
        passes.add_sroa_pass()
        passes.add_global_dead_code_eliminate_pass()
        options = llvm.create_pipeline_tuning_options(0)
        passes.run(parsed, llvm.create_pass_builder(target_machine(), options))
    code, separator, metadata = str(parsed).partition("\n!")
    symbols, code = DYNAMIC_SHARED.findall(code), DYNAMIC_SHARED.sub("", code)
    for symbol in symbols:
        address = f"inttoptr (i64 {SHARED_START} to ptr)"
        code = re.sub(rf"{re.escape(symbol)}(?![-\w.$])", address, code)
    return re.sub(r"\bbfloat\b", "half", for_the_cpu(code)) + separator + metadata
