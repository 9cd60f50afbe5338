"""Findings that a project knows of and has chosen to live with."""

from attrs import frozen


@frozen
class Acceptance:
    """Covers the findings of a rule that meet all that is given of the rest."""

    rule: str
    reason: str
    op: str = ""
    file: str = ""  # relative to the tree's root
    function: str = ""  # without template arguments
    code: str = ""  # a part of the source line, since its number does not last
    architectures: tuple[str, ...] = ()
    where: str = ""  # the inputs
    unknown: bool = False  # covers unknown verdicts, in place of violations

    def __str__(self) -> str:
        parts = {
            "of": self.op,
            "in": " ".join(filter(None, (self.file, self.function))),
            "at": self.code and repr(self.code),
            "on": " ".join(self.architectures),
            "where": self.where,
        }
        return " ".join([self.rule, *(f"{word} {text}" for word, text in parts.items() if text)])
