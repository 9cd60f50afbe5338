"""The example tree with real kernels, and edits of them."""

from tests.example import EXAMPLE, HEADER, SELECTOR, Edit, before, edited_example

DECODER = """
static void decode(const void *block, float *values, int64_t count) {
    for (int at = 0; at < count; at++) {
        const signed char *bytes = (const signed char *) block + at / 32 * 36;
        values[at] = has_started * (bytes[0] + 256 * bytes[1]) * bytes[4 + at % 32];
    }
}
const struct traits *ggml_get_type_traits(enum ggml_type type) {
    static const struct traits only = {decode};
    return &only;
}"""
TRAITS = """typedef void (*ggml_to_float_t)(const void *, float *, int64_t);
struct traits { ggml_to_float_t to_float; };
const struct traits *ggml_get_type_traits(enum ggml_type type);"""
WITH_KERNELS = (
    Edit(SELECTOR, (EXAMPLE / SELECTOR).read_text(), EXAMPLE.with_name("attention.cu").read_text()),
    Edit("src/ggml.c", '"q8_0", 32, 34', '"q8_0", 32, 36'),
    Edit("src/ggml.c", "", DECODER),
    # As in trees that decode scales by a table.
    before("src/ggml.c", "ggml_context *ggml_init(", "static int has_started;"),
    before("src/ggml.c", "    arena->next = given.memory;", "has_started = 1;"),
    before(HEADER, "size_t ggml_tensor_overhead", TRAITS),
)


def tree_with(folder, *edits):
    return edited_example(folder, [*WITH_KERNELS, *edits])


def changed(old, new):
    return Edit(SELECTOR, old, new)


def at_entry(code):
    return before(SELECTOR, "    __shared__ float sums", code)
