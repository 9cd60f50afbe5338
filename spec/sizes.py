"""Sizes in words."""


def size_in_words(size: int) -> str:
    """Exact: a unit is used only where it divides the size."""
    for unit, shift in (("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if size and size % (1 << shift) == 0:
            return f"{size >> shift} {unit}"
    return f"{size} B"


def roughly(size: int) -> str:
    """To three digits."""
    power = min(max(size.bit_length() - 1, 0) // 10, 4)
    return f"{float(f'{size / 1024**power:.3g}'):g} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"
