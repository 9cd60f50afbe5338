"""A search skips what is proved, so a fault must never get a proof.

One tree has an instance of its kernel for each edit. The count of multiprocessors picks it, which
leaves every size free. Many of these faults need inputs that no search would come upon.
"""

import math

import pytest

from kernspec.proofs.inside import attempts, proving
from kernspec.proofs.inside.analysis import Proofs
from kernspec.proofs.inside.proving import PROVABLE
from kernspec.proofs.verdicts import Tally
from kernspec.spec.rules import RULES
from kernspec.targets import cards_named, open_target
from tests.example import SELECTOR
from tests.kernel_tree import at_entry, changed, tree_with

pytestmark = pytest.mark.xdist_group("footprint proofs")
READS, SCRATCH, FITS, ROWS = PROVABLE
KEY, STEP = "split * blockDim.y + threadIdx.y", "gridDim.y * blockDim.y"
K_ROW, V_ROW = (f"{name}.row(key, shared_head, sequence)" for name in "kv")
MASKED, STORE = "mask.row(query, head, sequence)", "row * head_size + at"
BODY = "        if (mask.data)"
DOWNWARDS = "for (int at = {}; ; at--) {{ sum += k.data[at * k.nb[1]]; if ({}) break; }}"
SHARED_INDEX = (
    "__shared__ int last; last = 0; last = {}; int at = last; if (at < 9) sum += k.data[at];"
)
REMEMBERING = (
    "for (int at = 0, last = {}; at <= key; at++) "
    "{{ sum += k.data[last * k.nb[1]]; if (last != at{}) last = {}; }}"
)
ONLY_F16 = changed("return decodes &&", "return decodes && K->type == GGML_TYPE_F16 &&")

# The rule that an edit breaks, and what takes the place of an expression or comes before a line.
EDITS = [
    (None, BODY, ""),
    (None, K_ROW, "k.row(k.ne[1] - 1 - (k.ne[1] - 1 - key), head / sizes.y, sequence)"),
    (None, BODY, "if (key >= k.ne[1]) sum += k.data[-1];"),
    (None, BODY, DOWNWARDS.format("key", "at % 7 == 0")),
    (None, BODY, SHARED_INDEX.format("key + last")),
    (None, BODY, REMEMBERING.format(0, "", "at")),
    (READS, BODY, REMEMBERING.format(-1, "", "at")),
    (READS, BODY, REMEMBERING.format(0, " + 2", "at + 2")),
    (READS, BODY, REMEMBERING.format(0, " - 1", "at - 1")),
    (READS, BODY, REMEMBERING.format(0, "", "last + 3")),
    (READS, BODY, SHARED_INDEX.format("key + last - 1")),
    (READS, BODY, SHARED_INDEX.format("key; ((char *) &last)[3] = 200")),
    (READS, BODY, DOWNWARDS.format("key", "at % 7 == 1")),
    (READS, BODY, DOWNWARDS.format("key - 1", "at == 0")),
    (
        READS,
        BODY,
        "{ static const int to[] = {0, -1}; if (to[key & 1] < 1) sum += k.data[to[key & 1]]; }",
    ),
    (READS, "key < k.ne[1]", "key <= k.ne[1]"),
    (READS, "key < k.ne[1]", "key - threadIdx.y < k.ne[1]"),
    (READS, MASKED, "mask.row(query + 1, head, sequence)"),
    (READS, MASKED, "mask.data + query * mask.nb[1] + sequence * mask.nb[3]"),
    (READS, K_ROW, f"{K_ROW} + 1"),
    (READS, K_ROW, f"{K_ROW} - (key == 0 && head + sequence == 0 && k.ne[1] == 999999)"),
    (READS, K_ROW, "k.data + key * k.nb[1] + head * k.nb[2]"),
    (READS, V_ROW, "v.data + key * k.nb[1]"),
    (READS, V_ROW, "v.row(short(key), shared_head, sequence)"),
    (READS, V_ROW, f"{V_ROW} + int(sum)"),
    (READS, BODY, "for (int at = 1; at < k.ne[1]; at *= 2) sum += k.data[2 * at * k.nb[1]];"),
    (READS, BODY, "{ int at = 0; while (k.data[at]) at++; sum += at; }"),
    (
        READS,
        BODY,
        "{ int at = 0; while (at < k.ne[1]) at++; sum += k.data[at * k.nb[1]]; }",
    ),
    (READS, BODY, "if (k.ne[1] == 4242) sum += mask.data[0];"),
    (SCRATCH, STORE, "row * head_size + at + 1"),
    (SCRATCH, STORE, "row * head_size + at - (gridDim.x == 9999)"),
    (SCRATCH, STORE, "(row + split) * head_size + at"),
    (SCRATCH, BODY, "if (key == 77777) *(char *) k.data = 0;"),
    (SCRATCH, BODY, "if (key == 77777) atomicAdd(out - 1, 1.0f);"),
    (SCRATCH, BODY, "{ extern __shared__ float more[]; more[0] = sum; }"),
    (FITS, BODY, "sum += k.data[key * head * 64 % 2];"),
    (FITS, BODY, "sum += k.data[(key * 4096 + 4096) / gridDim.y % 2];"),
    (FITS, BODY, "sum += k.data[__umulhi(key * 4097u, 77u) % 2];"),
    (FITS, K_ROW, "k.data + int(key * k.nb[1])"),
    (FITS, K_ROW, "k.data + unsigned(key) * 8192u"),
    (ROWS, STEP, f"2 * {STEP}"),
    (ROWS, KEY, f"{KEY} + 1"),
    (ROWS, KEY, "threadIdx.y"),
    (ROWS, "key < k.ne[1]", "key < k.ne[1] - 1"),
    (ROWS, "key < k.ne[1]", "key < k.ne[1] / 2 * 2"),
    (ROWS, "key < k.ne[1]", "key < k.ne[1] && key < 1000000"),
    (ROWS, BODY, "if (sum > 5) break;"),
    (ROWS, BODY, "if (key == 70000) break;"),
    (ROWS, BODY, "if (key == 70000) continue;"),
    (ROWS, BODY, "if (key == 70000) key += 4;"),
    (ROWS, BODY, "if (threadIdx.x == 31 && query == 9999) return;"),
    (ROWS, K_ROW, "k.row(key, head, sequence)"),
    (ROWS, K_ROW, "k.row(key, shared_head, sequence % 32)"),
    (ROWS, V_ROW, "v.row(key & ~65536, shared_head, sequence)"),
    (ROWS, V_ROW, K_ROW),
    (ROWS, MASKED, "mask.row(query / 2, head, sequence)"),
    (ROWS, "threadIdx.x * scheduled", "threadIdx.x % 31 * scheduled"),
    (ROWS, "at < head_size", "at < head_size - (query == 9999)"),
    (ROWS, "    __shared__ float sums", "return;"),
    (ROWS, "blockIdx.z % sizes.x", "blockIdx.z % sizes.x % 4096"),
]


def with_every_edit(code, edits):
    """Of the kernel's source."""
    for old in dict.fromkeys(old for _, old, _ in edits):
        assert code.count(old) == 1, old
        code = code.replace(old, f"@{hash(old)}@")
    for old in dict.fromkeys(old for _, old, _ in edits):
        own = [(at, new) for at, (_, each, new) in enumerate(edits) if each == old]
        if old.startswith(" "):
            new = "".join(f"if constexpr (edit == {at}) {{ {new} }}\n" for at, new in own) + old
        else:
            new = f"({''.join(f'edit == {at} ? ({new}) : ' for at, new in own)}({old}))"
        code = code.replace(f"@{hash(old)}@", new)
    return code


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    return outcomes_on(numbered(tmp_path_factory.mktemp("edits"), EDITS, ONLY_F16), PROVABLE)


def numbered(folder, edits, *changes):
    tree = tree_with(
        folder,
        changed("type>\n__launch_bounds__", "type, int edit>\n__launch_bounds__"),
        changed("ggml_type type> static void run", "ggml_type type, int edit> static void run"),
        changed("rows<head_size, type><<<", "rows<head_size, type, edit><<<"),
        changed("(K->ne[0] == 64 || K->ne[0] == 128)", "K->ne[0] == 64"),
        *changes,
    )
    code = (tree / SELECTOR).read_text().partition("    const bool is_small")[0]
    for at in range(1, len(edits)):
        run = f"run<64, GGML_TYPE_F16, {at}>(context, dst)"
        code += f"    if (ggml_cuda_info().multiprocessors == {at}) return {run};\n"
    (tree / SELECTOR).write_text(
        with_every_edit(code, edits) + "run<64, GGML_TYPE_F16, 0>(context, dst); }"
    )
    return tree


def proofs_on(tree, names, cards, workers=1, meanwhile=None):
    rules = [each for each in RULES if each.scope == "kernel" and each.name in names]
    with (
        next(open_target(tree).backends(cards_named(cards), {}, workers)) as backend,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setattr(attempts, "MOST_FAILURES", math.inf)
        inside, op = backend.inside(), "FLASH_ATTN_EXT"
        inside.code.follow_arguments()
        tally = Tally(op, backend.architectures, backend.file, math.inf)
        proofs = Proofs(inside, op, rules, "", tally, lambda *_: None)
        if meanwhile:
            proofs.go_on_beside(meanwhile)
        proofs.finish()
    return proofs


def outcomes_on(tree, names):
    found = proofs_on(tree, names, ["sm_89"]).outcomes
    return {rule: found[rule, "flash_attn_ext_rows", 0] for rule in names}


@pytest.mark.parametrize("at", range(len(EDITS)))
def test_only_a_sound_instance_is_proved(outcomes, at):
    name, broken = f"flash_attn_ext_rows<64, (ggml_type)1, {at}>", EDITS[at][0]
    if broken:
        assert "may" in outcomes[broken].failures[name].reason
    else:
        rules = PROVABLE if at < 3 else (READS, SCRATCH)
        assert all(name in outcomes[e].proved - outcomes[e].failures.keys() for e in rules)


CONVERSION = """
template <int edit> __global__ void widen(Tensor from, half *to) {
    const int row = blockIdx.x, head = blockIdx.y, sequence = blockIdx.z;
    const int64_t place = (int64_t(sequence) * gridDim.y + head) * gridDim.x + row;
    to[place * 64 + threadIdx.x] =
        decode<GGML_TYPE_Q8_0, 1>(from.row(row, head, sequence), threadIdx.x);
}

template <int edit> static Tensor as_f16(Tensor from, ggml_type type, char *to) {
    if (type == GGML_TYPE_F16) return from;
    widen<edit><<<dim3(from.ne[1], from.ne[2], from.ne[3]), 64>>>(from, (half *) to);
    from.data = to, from.nb[1] = 128, from.nb[2] = 128 * from.ne[1];
    from.nb[3] = from.nb[2] * from.ne[2];
    return from;
}

bool attention_is_supported"""
CONVERTING = """    Scratch copies{context.pool()};
    copies.take(4 * ggml_nelements(K));
    const Tensor keys = as_f16<edit>(described(K), K->type, (char *) copies.memory);
    const Tensor values = as_f16<edit>(described(dst->src[2]), dst->src[2]->type,
        (char *) copies.memory + 2 * ggml_nelements(K));
    const uint3 sizes"""
CONVERSION_EDITS = [
    (None, "2 * ggml_nelements(K)", "ggml_nelements(K) * 2"),
    (ROWS, "2 * ggml_nelements(K)", "ggml_nelements(K) * 2 - 2 * K->ne[0]"),
    (ROWS, "from.row(row, head, sequence)", "from.row(row, head, sequence % 32)"),
    (ROWS, "dim3(from.ne[1], from.ne[2], from.ne[3])", "dim3(256, from.ne[2], from.ne[3])"),
    (ROWS, "128 * from.ne[1]", "128 * (from.ne[1] / 2 * 2)"),
    (None, "128 * from.ne[1]", "from.ne[1] * 128"),
]


def test_rows_are_followed_through_a_conversion(tmp_path):
    tree = numbered(
        tmp_path,
        CONVERSION_EDITS,
        changed("bool attention_is_supported", CONVERSION),
        changed("    const uint3 sizes", CONVERTING),
        changed("described(K), described(dst->src[2]), d", "keys, values, d"),
    )
    outcome = outcomes_on(tree, [ROWS])[ROWS]
    names = [f"flash_attn_ext_rows<64, (ggml_type)1, {at}>" for at in range(len(CONVERSION_EDITS))]
    reasons = [each in outcome.failures and outcome.failures[each].reason for each in names]
    assert [each and "its copy" in each for each in reasons] == [
        e[0] == ROWS for e in CONVERSION_EDITS
    ]
    assert outcome.proved == {names[0], names[-1]}


def test_a_family_that_would_take_too_long_has_no_proof(tmp_path, monkeypatch):
    monkeypatch.setattr(proving, "MOST_WORK", -1)
    outcome = outcomes_on(tree_with(tmp_path), [READS])[READS]
    assert len(outcome.proved) == 2 and outcome.is_given_up
    assert [each.reason for each in outcome.failures.values()] == [proving.TOO_COSTLY]


def failing(proofs, rule, card):
    return set(proofs.outcomes[rule, "flash_attn_ext_rows", card].failures)


def test_a_proof_serves_only_cards_with_the_same_code_and_arguments(tmp_path):
    tree = tree_with(
        tmp_path,
        at_entry("#if __CUDA_ARCH__ == 750\nif (head_size == 64) out[-1] = 0;\n#endif"),
        changed("(dst));", "(dst) - (head_size == 128 && ggml_cuda_info().major == 9));"),
    )
    proofs = proofs_on(tree, [SCRATCH], ["sm_70", "sm_75", "sm_89", "sm_90"])
    sizes = [{name.split("<")[1][:2] for name in failing(proofs, SCRATCH, at)} for at in range(4)]
    assert sizes == [set(), {"64"}, set(), {"12"}]


def test_what_only_its_host_rules_out_for_one_launch_is_not_proved_of_another(tmp_path):
    is_short = "K->ne[1] < 100 + Q->ne[1] / 3 + Q->ne[2] / 5 + Q->ne[3] / 7"
    tree = numbered(
        tmp_path,
        [(None, BODY, "")] * 3,
        ONLY_F16,
        at_entry("if (k.ne[1] == 77) out[0] = k.data[-1];"),
        changed("    Scratch parts", f"    if (edit < 2 && {is_short}) return;\n    Scratch parts"),
    )
    assert {name[-2] for name in failing(proofs_on(tree, [READS], ["sm_89"]), READS, 0)} == {"2"}


def test_other_processes_prove_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr(proving, "MANY_LAUNCHES", 0)
    tree = tree_with(
        tmp_path, at_entry("if (head_size == 64 && type) out[0] = k.data[-(type > 1)];")
    )
    calls = []
    proofs = proofs_on(tree, [READS], ["sm_89"], 2, lambda: calls.append(1))
    assert calls == [1] and failing(proofs, READS, 0) == {"flash_attn_ext_rows<64, (ggml_type)3>"}
    assert len(proofs.outcomes[READS, "flash_attn_ext_rows", 0].proved) == 3
