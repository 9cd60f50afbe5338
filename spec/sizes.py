"""Sizes in words."""


def size_in_words(size: int) -> str:
    """Exact: a unit is used only where it divides the size."""
    for unit, shift in (("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if size and size % (1 << shift) == 0:
            return f"{size >> shift} {unit}"
    return f"{size} B"
