"""Empties the bodies of one side's functions in preprocessed CUDA, keeping every line number.

The host side of a build never runs device bodies. Without them it compiles several times faster,
and needs no declarations of device intrinsics. Bodies that can decide a host type or constant
stay: those of constexpr functions, lambdas and functions with a deduced return type.
"""

import re
from collections.abc import Iterator

# Text whose brackets and keywords mean nothing. A number may hold quotes, as in 1'000.
OPAQUE = r"""
    \#[^\n]*
  | R"(?P<delimiter>[^\s()\\"]{0,16})\((?s:.*?)\)(?P=delimiter)"
  | "(?:[^"\\\n]|\\.)*"
  | '(?:[^'\\\n]|\\.)*'
  | [0-9](?<!\w[0-9])[\w.]*(?:'\w[\w.]*)+
"""
MARKER = re.compile(rf"{OPAQUE} | __attribute__\(\((?P<space>global|device)\)\)", re.VERBOSE)
BRACKET = re.compile(rf"{OPAQUE} | [(\[{{](?P<opens>) | [)\]}}](?P<closes>)", re.VERBOSE)
TOKEN = re.compile(rf"{OPAQUE} | operator\s*[^\w\s(]+ | \w+ | :: | -> | [=!<>]= | \S", re.VERBOSE)
LINE_MARKER = re.compile(r"# [0-9]")
HOST_MAY_NEED = re.compile(r"\b(?:constexpr|consteval)\b|__attribute__\(\(host\)\)")
AFTER_CAPTURES = re.compile(r"(?<!\])\]\s*$")
OUTER_MARK = re.compile(
    rf'(?P<system>\#\ \d+\ "[^\n]*"(?:\ [12])?\ 3) | {OPAQUE} | [(\[{{}};]', re.VERBOSE
)
OWN_FILE = re.compile(r'\n# \d+ "[^\n]*"(?: [12])?(?=\n)')
OPENS_SCOPE = re.compile(r'(?:\bnamespace[\s\w:]*|extern\s*"C(?:\+\+)?"\s*)$')
ENDS_PARAMETERS = re.compile(r"\)\s*(?:const\s*|noexcept\s*)*$")
DEVICE_MAY_NEED = re.compile(r"\b(?:constexpr|consteval|auto|struct)\b|\(\((?:device|global)\)\)")
NOT_PARAMETERS = {"__attribute__", "alignas", "decltype", "__typeof__"}


def blank_device_bodies(text: str) -> str:
    pieces = []
    copied = position = 0
    while marker := MARKER.search(text, position):
        position = marker.end()
        if marker["space"] and (start := _body_to_blank(text, marker.start())):
            position = _after_group(text, start)
            pieces += [text[copied:start], _emptied(text[start:position])]
            copied = position
    return "".join([*pieces, text[copied:]])


def blank_host_bodies(text: str) -> str:
    """Those of functions outside classes and system headers. Then no host code instantiates a
    kernel, and the device side compiles only the instances that it is asked for."""
    pieces = []
    copied = position = statement = 0
    while mark := OUTER_MARK.search(text, position):
        position = mark.end()
        if mark["system"]:
            own = OWN_FILE.search(text, position)
            position = statement = own.end() if own else len(text)
        elif mark[0] in "([":
            position = _after_group(text, mark.start())
        elif mark[0] in ";{}":
            head = re.sub(r"#.*", "", text[statement : mark.start()])
            if mark[0] == "{" and not OPENS_SCOPE.search(head):
                position = _after_group(text, mark.start())
                if ENDS_PARAMETERS.search(head) and not DEVICE_MAY_NEED.search(head):
                    pieces += [text[copied : mark.start()], _emptied(text[mark.start() : position])]
                    copied = position
            statement = position
    return "".join([*pieces, text[copied:]])


def _emptied(body: str) -> str:
    return (
        "{" + "\n".join(line if LINE_MARKER.match(line) else "" for line in body.split("\n")) + "}"
    )


def _body_to_blank(text: str, marker: int) -> int | None:
    """Where the body opens, if the declaration with this marker has one that may go."""
    statement = text.rfind(";", 0, marker) + 1
    before = re.split(r"[{}]", re.sub(r"#.*", "", text[statement:marker]))[-1]
    if AFTER_CAPTURES.search(before):
        return None
    deduced = re.search(r"\bauto\b", before) is not None
    has_parameters = in_initialisers = False
    previous = ""
    for token, start in _outer_tokens(text, marker):
        if token in (";", "=", ")", "]", "}"):
            return None
        if token == "{" and (not in_initialisers or previous in ("(", "{", ".")):
            needed = deduced or HOST_MAY_NEED.search(before + text[marker:start])
            return start if has_parameters and not needed else None
        if token == "(" and previous not in NOT_PARAMETERS:
            has_parameters = True
        elif token == ":" and has_parameters:
            in_initialisers = True
        elif token == "auto" or (
            token == "(" and re.match(r"\(\s*auto\b", text[start : start + 16])
        ):
            deduced = True
        elif token == "->":
            deduced = False
        previous = token
    return None


def _outer_tokens(text: str, position: int) -> Iterator[tuple[str, int]]:
    """Tokens with their offsets; a bracketed group appears as its opening bracket alone."""
    while token := TOKEN.search(text, position):
        if not token[0].startswith("#"):
            yield token[0], token.start()
        position = _after_group(text, token.start()) if token[0] in "([{" else token.end()


def _after_group(text: str, start: int) -> int:
    """The offset past the bracket that closes the one at `start`."""
    depth = 0
    for bracket in BRACKET.finditer(text, start):
        depth += (bracket.lastgroup == "opens") - (bracket.lastgroup == "closes")
        if depth == 0:
            return bracket.end()
    raise UnbalancedError


class UnbalancedError(Exception):
    """A bracket is never closed, so the text is not C++."""
