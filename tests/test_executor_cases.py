"""Programs that aim at one part of the executor each, which random ones would rarely do."""

from collections.abc import Iterator

import pytest

from tests.programs import Behaviours, Programs, compare, label, predicted

DECLARATIONS = """
#include <atomic>
#include <chrono>
#include <stdio.h>
struct Large { int64_t x, y, z; };
int64_t first(Large large) { return large.x; }
int limit = 1;
int below_limit(int x) { return x < limit; }
int *fresh() { return new int(1); }
int count_to(int n) { int i = 0; while (i < n) i++; return i; }
int nested(int depth, int *outer) {
    int own = depth;
    return depth ? nested(depth - 1, &own) + *outer : *outer;
}
template <int BAD> int walk(int n) {
    int i = 0;
    for (; i < n; i++) if (i == BAD) abort();
    return i;
}
template <bool WRITES> int mark(int *cells, int n) {
    int i = 0;
    for (; i < n; i++) (WRITES ? cells[i] : cells[0]) = 1;
    return i;
}
int unknown_function();
"""
DOMAIN = {"a": range(-4, 100), "b": range(2), "c": range(1000)}
POINTS = [(0, 0, 0), (1, 1, 1), (-3, 0, 4), (40, 1, 90), (5, 1, 400), (99, 0, 999)]

UNDERSTOOD = {
    "a call reads memory that has changed": """
        SHOW(below_limit(a)); if (b) limit = 50; SHOW(below_limit(a));""",
    "each call allocates anew": "int *p = fresh(), *q = fresh(); *p = a; SHOW(*q); SHOW(p == q);",
    "one call at two depths": "int x = a; SHOW(nested(1, &x)); SHOW(nested(3, &x));",
    "a branch that never returns does work first": """
        if (a > 30) { if (b) SHOW(1); for (int i = 0; i < 2; i++) SHOW(i); abort(); }
        SHOW(2);""",
    "a structure is passed through a null pointer": """
        Large large = {1, 2, 3}; SHOW(first(*(b ? &large : nullptr)));""",
    "a structure is always passed through a null pointer": """
        Large *none = nullptr; if (b) SHOW(first(*none)); SHOW(1);""",
    "a loop that was long once is short the next time": """
        int cells[4] = {};
        SHOW(mark<false>(cells, c)); SHOW(mark<true>(cells, a & 3)); SHOW(cells[2]);""",
    "a null function is called": "int (*f)(int) = b ? below_limit : nullptr; SHOW(f(a));",
    "a throw": "if (b) throw 1;\n SHOW(1);",
    "a compare and exchange": """
        std::atomic<int> cell{1}; int old = a;
        SHOW(cell.compare_exchange_strong(old, 7)); SHOW(old); SHOW(cell.load());""",
    "two long loops count alike": """
        int i = 0, j = 0;
        for (; i < c; i++) {}
        for (; j < c; j++) if (j == 80) abort();
        SHOW(i + j);""",
    "two instances of a long loop count alike": "SHOW(walk<-1>(c));\n SHOW(walk<80>(c));",
    "one long loop is run twice": "SHOW(count_to(c));\n SHOW(count_to(c));\n SHOW(count_to(a));",
    "a long loop writes only late": """
        for (int i = 0; i < c; i++) if (i == 300) limit = 7;
        SHOW(limit);""",
    "a long loop passes a change along": """
        int x[3] = {0, 0, 0}, *p = x;
        for (int i = 0; i < c; i++) {
            if (p[1]) p[2] = 1; if (p[0]) p[1] = 1; if (i > 70) p[0] = 1;
        }
        SHOW(p[2]);""",
    "long loops are nested": """
        int last = 0;
        for (int i = 0; i < c; i++) for (int j = 0; j < i; j++) { last = j; if (j == 500) abort(); }
        SHOW(last);""",
    "a long loop compares with a moving bound": """
        int bounds[8] = {}, i = 0, j = 200;
        for (int n = 0; n < c; n++) {
            const int bound = bounds[0];
            bounds[n & 7] = 1; bounds[0] = n & 1 ? 0 : 200;
            if (n & 1) { if (j <= bound) break; j--; } else { if (i >= bound) break; i++; }
        }
        SHOW(i - j);""",
}
# Each ends in a gap for a = 40 and b = 1, and in none for a = 1 and b = 0.
GAPS = {
    "a long loop fills an array": """
        static int cells[1000];
        if (b) for (int i = 0; i < c; i++) cells[i] = 1;
        SHOW(cells[3]);""",
    "a long loop prints its counter": """
        char text[8];
        if (b) for (int i = 0; i < c; i++) snprintf(text, 8, "%d", i);""",
    "a shift by the width or more": "SHOW(1u << (b ? 40 : 3));",
    "a float does not fit its integer": "SHOW((int) (b ? 3e10f : 1.5f));",
    "a negative float becomes unsigned": "SHOW((unsigned) (b ? -2.0 : -0.5));",
    "an allocation of any size": "if (b) SHOW(malloc(c * a * c) != nullptr);",
    "a call with no model": "if (b) SHOW(unknown_function());",
    "the clock is read": "if (b) std::chrono::steady_clock::now();",
    "an index is outside its array": "int cells[4] = {}; SHOW(cells[a]);",
    "a format that Python reads differently": """
        char text[8]; if (b) SHOW(snprintf(text, 8, "%#x", 0));""",
}
UNDEFINED = {
    "a variable is never set": "int x; if (x == 12345) abort();",
    "two variables are never set": "int x, y; if (x != y) abort();",
    "memory is never set": "int *p = (int *) malloc(8); if (b) p[0] = 1; if (p[0] == 9) abort();",
    "a shift by too much": "if (1u << (a + 32) == 3) abort();",
    "a float that may not fit": "if ((int) ((a + 1) * 1e12) == 3) abort();",
    "leading zeros of zero": "if (__builtin_clz(b ? 1 : 0) == 7) abort();",
}
TRAPS = {"a trap": "__builtin_trap();", "a trap that could return": "__builtin_debugtrap();"}
BODIES = UNDERSTOOD | GAPS | UNDEFINED | TRAPS


@pytest.fixture(scope="module")
def programs() -> Iterator[Programs]:
    with Programs(DECLARATIONS, list(BODIES.values())) as built:
        yield built


def point(*values: int) -> dict[str, int]:
    return dict(zip("abc", values, strict=True))


@pytest.mark.parametrize("name", UNDERSTOOD)
def test_the_trace_covers_each_run(programs: Programs, name: str) -> None:
    case = list(BODIES).index(name)
    trace = programs.trace(case, DOMAIN)
    for values in POINTS:
        assert compare(programs, case, trace, point(*values))


@pytest.mark.parametrize("name", GAPS)
def test_what_is_not_understood_is_a_gap(programs: Programs, name: str) -> None:
    trace = programs.trace(list(BODIES).index(name), DOMAIN)
    assert Behaviours(trace, point(40, 1, 900)).has_gap()
    assert not Behaviours(trace, point(1, 0, 900)).has_gap()


@pytest.mark.parametrize("name", TRAPS)
def test_a_trap_is_an_abort(programs: Programs, name: str) -> None:
    trace = programs.trace(list(BODIES).index(name), DOMAIN)
    assert [seen.what for seen in predicted(trace, {})] == ["aborts"]


@pytest.mark.parametrize("name", UNDEFINED)
def test_an_undefined_value_can_be_anything(programs: Programs, name: str) -> None:
    trace = programs.trace(list(BODIES).index(name), DOMAIN)
    assert Behaviours(trace, point(0, 0, 0)).meets(lambda event: label(event) == "aborts")
