"""Bugs to plant in a copy of our kernels and dispatchers, to see that the tools find them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import kernspec

PACKAGE = Path(kernspec.__file__).parent


class Bug(NamedTuple):
    op: str
    file: str  # under impl/
    old: str  # occurs exactly once
    new: str
    rule: str = ""  # that `check` finds broken, if it can see the bug
    where: str = ""  # narrows the kernel scope to instances that have it


ATTENTION, MATVEC, CONVERT = "FLASH_ATTN_EXT", "MUL_MAT", "CPY"
PLAN, PORTABLE = "dispatch/attention_plan.py", "dispatch/attention_portable.py"

DISPATCH_BUGS = {
    "incident 2: the minimum term is given Σx": Bug(
        MATVEC,
        "dispatch/matvec.py",
        "if weights is Q4_K and x is Q8_1_X4:",
        "if weights is Q4_K:",
        "layout-agrees",
    ),
    "incident 4: scratch written, none reserved at 3 or 4 queries": Bug(
        ATTENTION,
        PLAN,
        "{each.buffer: each.end for each in partial})",
        "{e.buffer: 0 if 3 <= problem.queries <= 4 else e.end for e in partial})",
        "scratch-reserved",
    ),
    "x4 activations read as plain ones": Bug(
        MATVEC,
        "dispatch/matvec.py",
        "template = (weights.format, x.format, _run_alignment",
        "template = (weights.format, Q8_1, _run_alignment",
        "layout-agrees",
    ),
    "scratch for one sequence only": Bug(
        ATTENTION,
        PLAN,
        "count = problem.sequences * problem.queries",
        "count = problem.queries",
        "scratch-reserved",
    ),
    "incident 1: a quantized cache is copied to f16": Bug(
        ATTENTION,
        PLAN,
        "    written = (Region(OUTPUT, 0, output.extent, F32),)",
        '    written = (Region(OUTPUT, 0, output.extent, F32, copy_of="k"),)',
        "quantized-kv-in-place",
    ),
    "VEC at head size 320": Bug(ATTENTION, PORTABLE, "size <= 256", "size <= 320", "vec-eligible"),
    "TILE over the limit on shared memory": Bug(
        ATTENTION, PORTABLE, "TILE_SHARED = 48 * 1024", "TILE_SHARED = 96 * 1024", "launch-limits"
    ),
    "no split at all when the card is full": Bug(
        ATTENTION, PLAN, "max(1, min(wanted, MOST_SPLITS))", "wanted", "supported-runs"
    ),
    "a row stride beyond 32 bits": Bug(
        MATVEC, "dispatch/matvec_checks.py", "STRIDE = 2**31 - 1", "STRIDE = 2**32", "no-overflow"
    ),
    "more threads than HIP counts": Bug(
        CONVERT, "dispatch/convert.py", "2**32 // THREADS - 1", "2**31 - 1", "launch-limits"
    ),
}

VEC, TILE, COMBINE = (f"kernels/attention_{name}.cu" for name in ("vec", "tile", "combine"))
MMA, DOT, CONVERTER = "kernels/attention_mma.cu", "kernels/matvec_dot.cu", "kernels/convert.cu"
LOOP, SOFTMAX = "kernels/attention/portable.cuh", "kernels/attention/softmax.cuh"
INCIDENT_2, INCIDENT_3 = "incident 2: x4 stores Σx", "incident 3: eight scheduled, four decoded"
ONE_VEC = "hsk == 128 and route == vec and nb == 1 and gqa == 1 and logit_softcap == 0"
ONE_DOT = "type_a == q4_0 and type_b == q8_1 and n == 1"

# The fuzzer finds all of these, and the kernel scope those that have a rule.
KERNEL_BUGS = {
    INCIDENT_2: Bug(
        MATVEC,
        "kernels/encode.cuh",
        "as_stored(fitted.scale) * sum_of<F::group>(codes)",
        "sum_of<F::group>(x)",
    ),
    INCIDENT_3: Bug(
        ATTENTION,
        VEC,
        "decode<V>(other_row, 4 * piece, second);",
        "if (!V::rotated) decode<V>(other_row, 4 * piece, second);"
        " else for (float& each : second) each = 0;",
        "rows-covered",
        f"type_K == turbo4 and type_V == turbo3 and {ONE_VEC}",
    ),
    "overrun: VEC reads keys past the end": Bug(
        ATTENTION,
        VEC,
        "return least(key, work.a.keys - 1);",
        "return key;",
        "reads-in-bounds",
        f"type_K == q4_0 and type_V == q4_0 and {ONE_VEC}",
    ),
    "overrun: the last row of the weights has a partner": Bug(
        MATVEC, DOT, "i64(least(row + 1, p.rows - 1))", "i64(row + 1)", "reads-in-bounds", ONE_DOT
    ),
    "overrun: an odd last row writes its partner": Bug(
        MATVEC, DOT, "!p.gate && row + 1 < p.rows", "!p.gate", "scratch-reserved", ONE_DOT
    ),
    "overrun: TILE gathers past a short row": Bug(
        ATTENTION, TILE, "if (position >= V_SIZE) break;", ""
    ),
    "tail: the last key is dropped": Bug(
        ATTENTION, LOOP, "least(KEYS, a.keys - first_key)", "least(KEYS, a.keys - first_key - 1)"
    ),
    "tail: MMA counts keys past the end": Bug(ATTENTION, MMA, "present > 8 ?", "present > 7 ?"),
    "tail: the last piece of a row counts twice": Bug(MATVEC, DOT, "real ? term : 0.0f", "term"),
    "tail: a short last share is written whole": Bug(
        CONVERT,
        CONVERTER,
        "? SHARE : c.length - share.first;",
        "? SHARE : SHARE;",
        "scratch-reserved",
        "type_src == f32 and type_dst == f16",
    ),
    "barrier: none between the weights and their use": Bug(
        ATTENTION,
        LOOP,
        "sync_block();\n        products.multiply_values",
        "products.multiply_values",
    ),
    "barrier: none before a slab is refilled": Bug(
        ATTENTION, TILE, "if (first > 0) sync_block();", ""
    ),
    "barrier: none before a team's totals are read": Bug(ATTENTION, COMBINE, "sync_block();", ""),
    "barrier: a staged tile is used before it lands": Bug(
        MATVEC, "kernels/matvec_mma.cu", "queue.wait<STAGES - 1>();", "queue.wait<STAGES>();"
    ),
    "barrier: codes are packed before the warp has stored them": Bug(
        CONVERT, CONVERTER, "    sync_warp();\n", ""
    ),
    "warp size: a sum over 32 lanes": Bug(
        MATVEC, DOT, "warp_sum(sums[column][0])", "warp_sum<32>(sums[column][0])"
    ),
    "warp size: a maximum over 32 lanes": Bug(
        ATTENTION, LOOP, "warp_max(most)", "warp_max<32>(most)"
    ),
    "f16 overflow: a sum of activations": Bug(
        MATVEC, DOT, "__builtin_expect(magnitude(sum) < infinity(), true)", "true"
    ),
    "f16 overflow: sums of values": Bug(
        ATTENTION,
        TILE,
        "sums[slab][i / 4][i % 4];",
        "to_float(to_half(sums[slab][i / 4][i % 4]));",
    ),
    "a fully masked row gives NaN": Bug(
        ATTENTION, "kernels/attention/rows.cuh", "sum == 0.0f ? 0.0f : factor", "factor"
    ),
    "ALiBi past a power of two": Bug(ATTENTION, SOFTMAX, "power + 0.5f", "power + 1.0f"),
    "split results take the first head's sink": Bug(
        ATTENTION, COMBINE, "a.sinks ? row % a.heads : 0", "0"
    ),
    "V has K's stride between heads": Bug(
        ATTENTION, "kernels/attention/problem.cuh", "kv_head * a.v_head", "kv_head * a.k_head"
    ),
    "GEGLU lacks its cubic term": Bug(MATVEC, "kernels/matvec/problem.cuh", "0.044715f", "0.0f"),
}
BUGS = DISPATCH_BUGS | KERNEL_BUGS


def run_with(bug, folder, *arguments):
    """The JSON of a command of a copy of kernspec that has the bug."""
    copy = folder / "kernspec"
    if not copy.exists():
        shutil.copytree(PACKAGE, copy)
        text = (path := copy / "impl" / bug.file).read_text()
        assert text.count(bug.old) == 1, f"{bug.file} must hold {bug.old!r} exactly once"
        path.write_text(text.replace(bug.old, bug.new))
    # Without the site module, no editable install can take the copy's place.
    paths = [str(folder), *filter(os.path.isdir, sys.path)]
    finished = subprocess.run(
        [sys.executable, "-S", "-m", "kernspec", *arguments, "--op", bug.op, "--format", "json"],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
        cwd=folder,
        capture_output=True,
        text=True,
    )
    assert finished.stdout, finished.stderr
    return json.loads(finished.stdout)
