"""Every name of ggml's that the adapter relies on, besides its public API.

This is the only place that knows of particular versions. A name that a tree lacks has no effect.
"""

import re

BACKEND_SOURCE = "ggml-cuda.cu"
# Compiled up front. Any other source is compiled when dispatch turns out to need it.
BASE_SOURCES = re.compile(r"ggml\.c")
FIRST_SOURCES = {"FLASH_ATTN_EXT": re.compile(r"fattn.*\.cu|convert\.cu")}  # quicker together
NO_CAPTURE = "GGML_CUDA_DISABLE_GRAPHS"  # an environment variable
STRIDE_MACRO = "FATTN_KQ_STRIDE"
# Functions that only some versions have. The harness is told which: KERNSPEC_HAS_<name>.
NEW_GRAPH = "ggml_new_graph_custom"
OPTIONAL = (NEW_GRAPH, "ggml_backend_cuda_reg", "ggml_internal_get_type_traits")
# The CMake options that choose a vendor, the newest name first.
SWITCHES = {"cuda": ("GGML_CUDA",), "hip": ("GGML_HIP", "GGML_HIPBLAS")}

# The functions of ggml.h that build attention, with the parameter that each brings to the domain.
BUILDERS = {
    "ggml_flash_attn_ext": "",
    "ggml_flash_attn_ext_get_prec": "",
    "ggml_flash_attn_ext_set_prec": "",
    "ggml_prec_set_acc": "",
    "ggml_flash_attn_ext_add_sinks": "sinks",
    "ggml_flash_attn_ext_rows": "kv_rows",
    "ggml_flash_attn_ext_set_n_kv_max": "n_kv_max",
}
ANY_BUILDER = re.compile(r"\b(ggml_flash_attn_ext\w*|ggml_prec_set_acc)\s*\(")

# Functions that the harness stands in for, by their name in the source.
REPLACED = {
    "ggml_abort": "kernspec_abort",
    "ggml_cuda_error": "kernspec_abort",
    "ggml_log_internal": "kernspec_nothing",
    "ggml_cuda_log": "kernspec_nothing",
    "ggml_format_name": "kernspec_unnamed",
    "ggml_critical_section_start": "kernspec_nothing",
    "ggml_critical_section_end": "kernspec_nothing",
    "ggml_backend_reg_dev_get": "kernspec_registered_device",  # spares compiling its large file
    "new_pool_for_device": "kernspec_new_pool",
    # Keeps a hash table of kernels, and decides only which of two calls makes the same launch.
    "ggml_cuda_kernel_can_use_pdl": "kernspec_early_launch",
}
# Functions that hand out conversions, with the harness's contract for those.
CONVERSION_TABLES = {
    f"ggml_get_to_{target}{layout}_cuda": contract
    for target, contract in (("fp16", "converts"), ("bf16", "converts"), ("fp32", "widens"))
    for layout in ("", "_nc")
}
# The contract's variant, by the count of 64-bit numbers after a conversion's two addresses.
CONVERSION_SIZES = {1: "", 2: "_rows", 4: "_strided", 7: "_strided"}
# Computes a node. With more than the context and the node, it also looks for nodes to fuse.
COMPUTE = "ggml_cuda_compute_forward"
# What happens inside these is reported at the line that calls them.
HELPERS = re.compile(
    r"ggml_cuda_kernel_launch\b|ggml_cuda_pdl_config|ggml_cuda_kernel_launch_params"
    r"|no_device_code|ggml_cuda_memcpy_1|cp_async_cg_16"
)

# Symbols of the functions that run once VEC is selected, and of the one that an instance calls.
VEC_SELECTED = re.compile(r"flash_attn_ext_vec.*R25ggml_backend_cuda_contextP11ggml_tensor$")
LAUNCHER = "launch_fattn"
ATTENTION_KERNEL = re.compile(r"flash_attn_(mma_)?(ext|tile|vec)")
MAIN_KERNEL = re.compile(r"flash_attn_(mma_)?(ext|tile|vec)|mul_mat")  # others only help it
KEY_LIMITER = re.compile(r"flash_attn_mask_to_KV_max")  # writes what `key_limit` speaks of
VEC_KERNEL = re.compile(r"flash_attn\w*_vec")
