"""Random C++ functions that are free of any undefined behaviour that a run would not report."""

from random import Random

TYPES = [f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)]
CONSTANTS = [0, 1, 2, 3, 5, 7, 8, 31, 64, 127, 128, 255, 256, 1000, 65535, -1, -2, -128]
EXTREMES = ["INT32_MAX", "INT32_MIN", "UINT32_MAX", "INT64_MAX", "INT64_MIN", "0xff00ff00u"]
COMPARISONS = ["<", "<=", ">", ">=", "==", "!="]
DECLARATIONS = """
struct Small { int32_t x; int16_t y; uint8_t z; };
struct Large { int64_t x, y, z; };
union Pun { uint64_t whole; uint32_t half[2]; int16_t quarter[4]; uint8_t byte[8]; };
int64_t total = 3;
const int16_t TABLE[8] = {4, -9, 0, 300, 7, 7, -32768, 1};
Small turned(Small s) { return {s.y, (int16_t) s.z, (uint8_t) s.x}; }
Large shifted(Large l) { l.x ^= l.z; return {l.y, l.z, l.x}; }
int64_t twice(int64_t x) { return (uint64_t) x * 2; }
int64_t third(int64_t x) { return x / 3; }
int64_t checked(int64_t x) {
    if (x % 16 == 5) abort();
    return x;
}
int64_t tally(int64_t x) { return total = (uint64_t) total + x; }
int64_t peek(int64_t x) { return total ^ x; }
int64_t counter(int64_t x) { static uint8_t calls = 250; return calls += x & 3; }
void bump(uint32_t *at, uint32_t by) { if (by & 1) *at += by; }
template <typename T> T least(T x, T y) { return x < y ? x : y; }
template <int N> int64_t rounded(int32_t x) { return (x + N - 1) / N * N; }
struct Base { virtual int64_t get(int64_t x) { return x & 255; } };
struct Derived : Base {
    uint16_t kept = 9;
    int64_t get(int64_t x) override { return kept += x; }
};
"""
LOCALS = """uint32_t cells[4] = {1, 2, (uint32_t) a, 4}; uint32_t *pointer = cells;
Pun pun = {(uint64_t) b}; Small small = {1, 2, 3}; Large large = {a, 5, c};
Base base; Derived derived;"""
FUNCTIONS = ["twice", "third", "checked", "tally", "peek", "counter"]


class Writer:
    """With `long_loops`, a loop may run as often as the input `c` says, so it is summarised."""

    def __init__(self, random: Random, long_loops: bool) -> None:
        self.random, self.pick = random, random.choice
        self.long_loops = long_loops
        self.variables = ["v0", "v1", "v2"]
        self.counters: list[str] = []

    def body(self) -> str:
        pairs = zip(self.variables, "abc", strict=True)
        lines = [LOCALS, *(f"{self.pick(TYPES)} {name} = {start};" for name, start in pairs)]
        lines += [self.loop(2)] if self.long_loops else []
        lines += [self.statement(2) for _ in range(self.random.randint(1, 4))]
        shown = ["cells[0]", "cells[3]", "pun.whole", "total", *self.variables]
        return "\n".join([*lines, *(f"SHOW({each});" for each in shown)])

    def leaf(self) -> str:
        if self.random.random() < 0.7:
            return self.pick([*self.variables, *self.counters, *self.counters, "a", "b", "c"])
        return f"({self.pick(EXTREMES if self.random.random() < 0.15 else CONSTANTS)})"

    def place(self) -> str:
        index = self.leaf()
        return self.pick(
            [
                *self.variables * 3,
                *("*pointer", "small.x", "small.y", "small.z", "large.z", "total", "pun.whole"),
                *(f"cells[{index} & 3]", f"pun.byte[{index} & 7]", "pun.half[1]", "pun.quarter[1]"),
            ]
        )

    def number(self, depth: int = 2) -> str:
        if depth == 0 or self.random.random() < 0.15:
            return self.leaf() if self.random.random() < 0.8 else self.place()
        x, y, kind, pick = (
            self.number(depth - 1),
            self.number(depth - 1),
            self.pick(TYPES),
            self.pick,
        )
        wide = pick(["uint32_t", "uint64_t"])
        return pick(
            [
                f"({x} {pick('+-*')} {y})",
                f"(({wide}) {x} {pick('+-*')} ({wide}) {y})",
                f"({x} {pick('/%')} {pick([y, f'({y} | 1)', '3', '8', '-5', '7u'])})",
                f"({x} {pick('&|^')} {pick([y, self.leaf(), '0x0ff0', '~7'])})",
                f"({x} {pick(['<<', '>>'])} {pick([f'({y} & 31)', '1', '4', '31'])})",
                f"(({kind}) {x})",
                f"({pick('~!-')} {x})",
                f"({self.condition(depth - 1)} ? {x} : {y})",
                f"least<{kind}>({x}, {y})",
                f"rounded<{pick([1, 3, 32])}>({x})",
                f"{pick(FUNCTIONS)}({x})",
                f"TABLE[{x} & 7]",
                f"(int64_t) ((int32_t) {x} * {pick(['0.75f', '-1.5', '1e-3f'])})",
                f"__builtin_popcount({x})",
            ]
        )

    def condition(self, depth: int = 1) -> str:
        x, y, relation = self.number(depth), self.number(0), self.pick(COMPARISONS)
        roll = self.random.random()
        if depth and roll < 0.3:
            return f"({self.condition(0)} {self.pick(['&&', '||'])} {self.condition(depth - 1)})"
        if roll > 0.85:
            real = self.pick(
                [f"(float) {x} / (float) {y}", f"__builtin_bit_cast(float, (int) {x})"]
            )
            return f"({real} {relation} {self.pick(['0.0f', '-2.5f', f'(double) {y}'])})"
        return f"({x} {relation} {y})"

    def block(self, depth: int) -> str:
        return "\n".join(self.statement(depth) for _ in range(self.random.randint(1, 2)))

    def loop(self, depth: int) -> str:
        name = f"i{len(self.counters)}"
        headers = [
            f"int {name} = 0; {name} < 3; {name}++",
            f"int {name} = 0; {name} < (int) ({self.leaf()} & 3); {name}++",
        ]
        if self.long_loops:
            headers[1:] = [
                f"{self.pick(['int', 'size_t'])} {name} = 0; {name} < c; {name}++",
                f"int {name} = c; {name} > 0; {name} -= {self.pick([1, 3])}",
                f"int {name} = 1; {name} <= c; {name} += 2",
            ]
        self.counters.append(name)
        body = self.block(depth - 1)
        self.counters.pop()
        return f"for ({self.pick(headers)}) {{\n{body}\n}}"

    def statement(self, depth: int) -> str:
        roll, pick = self.random.random(), self.pick
        if depth and roll < 0.2:
            then, otherwise = self.block(depth - 1), self.block(depth - 1)
            return f"if {self.condition()} {{\n{then}\n}} else {{\n{otherwise}\n}}"
        if depth and roll < 0.3:
            return self.loop(depth)
        if depth and roll < 0.4:
            labels = ["case 0", "case 1: case -1", "case 3", "default"]
            arms = (
                f"{each}: {{\n{self.statement(depth - 1)}\n}} {pick(['break;', ''])}\n"
                for each in self.random.sample(labels, 3)
            )
            return f"switch ((int) {self.number(1)} % 4) {{\n{''.join(arms)}}}"
        value, target, condition = self.number(), self.place(), self.condition()
        leaving = ["return", "abort()", *(("break", "continue") * 2 if self.counters else ())]
        return pick(
            [
                *[f"{target} = {value};"] * 4,
                f"{target} {pick('+-^|')}= {self.number(1)};",
                f"SHOW({value});",
                f"if {condition} {pick(leaving)};",
                f"if {condition} {pick(leaving)};",
                f"pointer = {condition} ? &cells[{self.leaf()} & 3] : &pun.half[0];",
                f"bump(pointer, {value});",
                pick(["small = turned(small);", "large = shifted(large); v0 = large.z;"]),
                f"memmove(pun.byte + {pick('013')}, {pick(['cells', '&pun'])}, {self.leaf()} & 3);",
                f"memset((char *) cells + {pick('01')}, {self.leaf()}, {pick('37')});",
                f"{target} = ({condition} ? {pick(FUNCTIONS)} : {pick(FUNCTIONS)})({self.leaf()});",
                f"{target} = ({condition} ? &base : &derived)->get({self.leaf()});",
                f"[&](auto given) {{ {target} ^= given; }}({value});",
            ]
        )
