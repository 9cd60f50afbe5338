"""What a benchmark says. Its JSON is these classes, field by field."""

from attrs import frozen

TOLERANCE = 5e-4  # test-backend-ops'


@frozen
class Timing:
    microseconds: float  # a call: the median of the samples
    spread: float  # from the least sample to the greatest, over the median
    error: float | None  # normalised mean square against float64; None for the floor

    @property
    def wrong(self) -> bool:
        return self.error is not None and not self.error <= TOLERANCE


@frozen
class Row:
    """A contender is None if it is absent, or refuses the shape."""

    shape: str
    sampled: bool
    bytes: int  # that the op must read
    route: str
    scratch: int  # bytes of ours
    ours: Timing
    floor: Timing
    ggml: Timing | None
    ggml_reserved: int | None  # bytes beyond the output; its pool is not counted
    pytorch: Timing | None


@frozen
class Benchmark:
    device: str
    versions: dict[str, str]
    seed: int
    rows: tuple[Row, ...]
    overheads: dict[str, float]  # microseconds of Python for a call, by op

    @property
    def status(self) -> int:
        """The exit status: 1 if a result of ours is wrong."""
        return int(any(row.ours.wrong for row in self.rows))
