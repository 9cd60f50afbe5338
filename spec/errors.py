"""The one error that users are meant to see."""

import difflib
from collections.abc import Collection


class InputError(Exception):
    """Bad usage or input. The message names the cause; the command line exits with status 2."""


def known(kind: str, name: str, names: Collection[str]) -> str:
    """Returns `name` if it is one of `names`, and otherwise refuses it with the nearest one."""
    if name in names:
        return name
    by_lower_case = {each.lower(): each for each in names}
    nearest = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    hint = f" Did you mean {by_lower_case[nearest[0]]}?" if nearest else ""
    listing = f" Known: {', '.join(names)}." if len(names) <= 50 else ""
    raise InputError(f"unknown {kind} {name!r}.{hint}{listing}")
