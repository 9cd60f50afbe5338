"""The model of the C and C++ libraries: against this machine's libc, and executed symbolically."""

import ctypes
import errno
from collections.abc import Iterator

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernspec.spec.ops.vocabulary import LONGEST_NUMBER, LONGEST_VARIABLE
from tests.examples import examples
from tests.programs import Programs, compare

LIBC = ctypes.CDLL("libc.so.6", use_errno=True)
DECLARATIONS = """
#include <algorithm>
#include <ctype.h>
#include <errno.h>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <stdio.h>
#include <string>
#include <strings.h>
#include <unordered_map>
#include <vector>
int sign(int x) { return (x > 0) - (x < 0); }
int64_t offset(const char *found, const char *text) { return found ? found - text : -1; }
#define TEXT(name, key) const char *name = getenv(key); if (!name) return;
"""
PARSING = """TEXT(x, "X") char *end;
    errno = 0; SHOW(strtol(x, &end, a)); SHOW(end - x); SHOW(errno == ERANGE);
    errno = 0; SHOW(strtoul(x, &end, a)); SHOW(end - x); SHOW(errno == ERANGE);
    SHOW(atoi(x));"""
COMPARING = """TEXT(x, "X") TEXT(y, "Y")
    SHOW(strlen(x)); SHOW(sign(strcmp(x, y))); SHOW(sign(strcasecmp(x, y)));
    SHOW(sign(strncmp(x, y, a))); SHOW(sign(strncasecmp(x, y, a)));
    SHOW(offset(strstr(x, y), x)); SHOW(offset(strchr(x, y[0]), x));"""
CLASSES = ["isdigit", "isupper", "islower", "isalpha", "isalnum", "isspace"]
LETTERS = "".join(f"SHOW({each}(a) != 0);" for each in CLASSES)
LETTERS += "SHOW(tolower(a)); SHOW(toupper(a));"
USES = {
    "letters": LETTERS,
    "atoi": 'TEXT(x, "X") SHOW(atoi(x));',
    "strtol": 'TEXT(x, "X") char *end; SHOW(strtol(x, &end, 0)); SHOW(end - x);',
    "comparisons": """TEXT(x, "X") SHOW(strcmp(x, "on") == 0); SHOW(strcasecmp(x, "ON") == 0);
        SHOW(offset(strchr(x, 'n'), x)); SHOW(offset(strstr(x, "1f"), x));""",
    "a string": 'TEXT(x, "X") std::string text = x; SHOW(text == "on"); SHOW(text.size());',
    "a string in lower case": """TEXT(x, "X") std::string text = x;
        for (size_t at = 0; at < strlen(x); at++) text[at] = tolower(text[at]);
        SHOW(text == "on");""",
    "stoi": 'TEXT(x, "X")\n SHOW(std::stoi(x));',
    "to_string": """std::string text = std::to_string(-5ll) + std::to_string(~0ul);
        SHOW(text.size()); SHOW(text[a & 15]);""",
    "a map": """std::map<int, int> map = {{1, 10}, {5, 50}, {3, 30}}; map[4] = b;
        auto found = map.find(a); SHOW(found == map.end() ? -1 : found->second);""",
    "an unordered map": """std::unordered_map<std::string, int> map = {{"one", 1}, {"two", 2}};
        map["three"] = a; SHOW(map.at("three")); SHOW(map.count("four"));""",
    "a vector": "std::vector<int> all = {1, 2}; all.push_back(b);\n SHOW(all.at(a & 3));",
    "call_once": """static std::once_flag flag; int calls = 0;
        if (b) std::call_once(flag, [&] { calls += 1; });
        std::call_once(flag, [&] { calls += 2; }); SHOW(calls);""",
    "a warning": 'if (b) fprintf(stderr, "slow"); fflush(stdout); SHOW(a);',
    "a shared pointer": "auto one = std::make_shared<int>(a); auto two = one; SHOW(*two);",
    "a function object": "std::function<int(int)> f = [&](int x) { return x + b; }; SHOW(f(a));",
}
BODIES = {"parsing": PARSING, "comparing": COMPARING} | USES
NUMBERS = st.one_of(
    st.text(" \t+-0019afxXz", max_size=8),
    st.text("0179f", min_size=11, max_size=24),
    st.builds(
        lambda edge, step: str(edge + step),
        st.sampled_from([2**31, 2**63, -(2**63), 2**64, -(2**64)]),
        st.integers(-2, 2),
    ),
)
WORDS = st.text("aAbB_é", max_size=4)


@pytest.fixture(scope="module")
def programs() -> Iterator[Programs]:
    with Programs(DECLARATIONS, list(BODIES.values())) as built:
        yield built


def environment(**texts: bytes) -> dict[str, int]:
    letters = {f"${key}[{at}]": each for key in texts for at, each in enumerate(texts[key])}
    return letters | {f"${key}": 1 for key in texts}


def shown(programs: Programs, name: str, point: dict[str, int]) -> list[int | str]:
    return [seen.what for seen in programs.native(list(BODIES).index(name), point)]


@examples(400)
@given(NUMBERS.map(str.encode), st.sampled_from([0, 2, 8, 10, 16, 36]))
def test_numbers_are_parsed_as_libc_does(programs: Programs, text: bytes, base: int) -> None:
    expected, buffer, end = [], ctypes.create_string_buffer(text), ctypes.c_size_t()
    for parse in (LIBC.strtol, LIBC.strtoul):
        parse.restype = ctypes.c_int64
        ctypes.set_errno(0)
        expected.append(parse(buffer, ctypes.byref(end), base))
        expected += [end.value - ctypes.addressof(buffer), ctypes.get_errno() == errno.ERANGE]
    expected.append(LIBC.atoi(text))
    assert shown(programs, "parsing", {"a": base, **environment(X=text)}) == expected


@examples(200)
@given(WORDS.map(str.encode), WORDS.map(str.encode), st.integers(0, 5))
def test_texts_are_compared_as_libc_does(programs: Programs, x: bytes, y: bytes, most: int) -> None:
    orders = [LIBC.strcmp(x, y), LIBC.strcasecmp(x, y)]
    orders += [each(x, y, ctypes.c_size_t(most)) for each in (LIBC.strncmp, LIBC.strncasecmp)]
    signs = [(each > 0) - (each < 0) for each in orders]
    expected = [len(x), *signs, x.find(y), (x + b"\0").find((y + b"\0")[0])]
    assert shown(programs, "comparing", {"a": most, **environment(X=x, Y=y)}) == expected


def test_letters_are_classed_as_libc_does(programs: Programs) -> None:
    for letter in range(-1, 128):
        expected = [LIBC[each](letter) != 0 for each in CLASSES]
        expected += [LIBC.tolower(letter), LIBC.toupper(letter)]
        assert shown(programs, "letters", {"a": letter}) == expected


@pytest.mark.parametrize("name", USES)
def test_a_use_of_the_library_is_followed_without_a_gap(programs: Programs, name: str) -> None:
    case = list(BODIES).index(name)
    trace = programs.trace(case, {"a": range(128), "b": range(2), "c": range(1)})
    texts = [b"", b"on", b"On", b"-12", b" 0x1f", b"9" * LONGEST_NUMBER, b"n" * LONGEST_VARIABLE]
    for number, given_texts in enumerate([{}, *({"X": each} for each in texts)]):
        point = {"a": number, "b": number % 2, **environment(**given_texts)}
        assert compare(programs, case, trace, point)
