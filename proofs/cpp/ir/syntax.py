"""The few lexical facts of textual IR that the readers share."""

import re

NAME = r'(?:[-\w.$]+|"[^"]*")'
SYMBOL = re.compile("@" + NAME)
PIECE = re.compile(r'"[^"]*"|[(\[{<]|[)\]}>]|,')
ATTACHMENTS = re.compile(r"(?:, ![\w.]+ !\d+)+$")
DEBUG = re.compile(r"!dbg !(\d+)")


class NotUnderstood(Exception):
    """The code does something that kernspec has no model for. The text is shown to the user."""


def split(text: str) -> list[str]:
    """Splits at the commas that are outside all brackets."""
    pieces, depth, start = [], 0, 0
    for match in PIECE.finditer(text):
        mark = match.group()
        depth += (mark in "([{<") - (mark in ")]}>")
        if mark == "," and depth == 0:
            pieces.append(text[start : match.start()].strip())
            start = match.end()
    last = text[start:].strip()
    return [*pieces, last] if last else pieces


def closing(text: str, opening: int) -> int:
    """The position of the bracket that closes the one at `opening`."""
    depth = 0
    for match in PIECE.finditer(text, opening):
        mark = match.group()
        depth += (mark in "([{<") - (mark in ")]}>")
        if depth == 0:
            return match.start()
    raise NotUnderstood(f"unbalanced IR: {text[:80]}")


def without_attachments(line: str) -> tuple[str, int]:
    """An instruction's own text, and the number of its source location (0 for none)."""
    cut = line.find(", !")
    if cut < 0:
        return line, 0
    debug = DEBUG.search(line, cut)
    return line[:cut], int(debug.group(1)) if debug else 0


def source_names(symbol: str) -> list[str]:
    """The namespaces and classes in a mangled symbol, and then its own name."""
    text = symbol.strip('@"')
    mangled = re.match(r"_Z(N?)[KL]?", text)
    position, names = mangled.end() if mangled else len(text), []
    while mangled and (length := re.match(r"L?(\d+)", text[position:])):
        position += length.end() + int(length[1])
        names.append(text[position - int(length[1]) : position])
        if not mangled[1]:
            break
    return names or [text]


def source_name(symbol: str) -> str:
    return source_names(symbol)[-1]


def unescape(text: str) -> bytes:
    pattern = rb"\\([0-9A-Fa-f]{2}|\\)"
    return re.sub(
        pattern, lambda m: m[1] if m[1] == b"\\" else bytes([int(m[1], 16)]), text.encode()
    )
