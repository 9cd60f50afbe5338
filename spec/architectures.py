"""GPU architectures, and the limits that they put on a launch."""

from typing import Literal

from attrs import evolve, frozen

from kernspec.spec.errors import InputError, known

Vendor = Literal["cuda", "hip"]
KIB = 1024


@frozen
class Architecture:
    name: str
    vendor: Vendor
    major: int
    minor: int
    warp_size: int
    shared_default: int  # bytes of shared memory that a block gets without asking
    shared_most: int  # bytes that it can opt in to
    multiprocessors: int  # of one well-known card; proofs cover every count
    checked_by_default: bool

    @property
    def facts(self) -> dict[str, int]:
        """What the runtime says about the device, as the inputs of a trace."""
        hip = self.vendor == "hip"
        facts = {
            "name": int.from_bytes(self.name.encode(), "little"),
            "hip": int(hip),
            "major": self.major,
            "minor": self.minor,
            "warp_size": self.warp_size,
            "shared_default": self.shared_default,
            "shared_most": self.shared_most,
            "most_threads": 1024,
            "most_block_z": 1024 if hip else 64,
            "most_grid_yz": 65536 if hip else 65535,
        }
        return {f"device.{name}": value for name, value in facts.items()}


def nvidia(number: int, shared_kib: int, multiprocessors: int, default: bool) -> Architecture:
    major, minor = divmod(number, 10)
    limits = (32, 48 * KIB, shared_kib * KIB, multiprocessors)
    return Architecture(f"sm_{number}", "cuda", major, minor, *limits, default)


def amd(name: str, multiprocessors: int, default: bool, shared_kib: int = 64) -> Architecture:
    major, minor = int(name[3:-2]), int(name[-2])
    limits = (64 if major < 10 else 32, shared_kib * KIB, shared_kib * KIB, multiprocessors)
    return Architecture(name, "hip", major, minor, *limits, default)


ARCHITECTURES = {
    architecture.name: architecture
    for architecture in (
        nvidia(50, 48, 5, default=False),
        nvidia(52, 48, 24, default=False),
        nvidia(60, 48, 56, default=False),
        nvidia(61, 48, 28, default=True),
        nvidia(70, 96, 80, default=True),
        nvidia(75, 64, 68, default=True),
        nvidia(80, 163, 108, default=True),
        nvidia(86, 99, 82, default=True),
        nvidia(87, 163, 16, default=False),
        nvidia(89, 99, 128, default=True),
        nvidia(90, 227, 132, default=True),
        nvidia(100, 227, 148, default=False),
        nvidia(120, 99, 170, default=True),
        nvidia(121, 99, 48, default=False),
        amd("gfx803", 36, default=False),
        amd("gfx900", 64, default=False),
        amd("gfx906", 60, default=True),
        amd("gfx908", 120, default=True),
        amd("gfx90a", 104, default=True),
        amd("gfx942", 304, default=True),
        amd("gfx950", 256, default=False, shared_kib=160),
        amd("gfx1010", 20, default=True),
        amd("gfx1030", 40, default=True),
        amd("gfx1031", 20, default=False),
        amd("gfx1032", 16, default=False),
        amd("gfx1100", 48, default=True),
        amd("gfx1101", 30, default=False),
        amd("gfx1102", 16, default=False),
        amd("gfx1103", 6, default=False),
        amd("gfx1150", 8, default=False),
        amd("gfx1151", 20, default=True),
        amd("gfx1200", 16, default=False),
        amd("gfx1201", 32, default=True),
    )
}
DEFAULT_ARCHITECTURES = tuple(each for each in ARCHITECTURES.values() if each.checked_by_default)


def architecture_named(name: str) -> Architecture:
    if name.lower().startswith(("mp_", "musa")):
        raise InputError(f"{name} is a MUSA architecture, and kernspec does not analyse MUSA")
    return ARCHITECTURES[known("architecture", name, ARCHITECTURES)]


def reported(major: int, minor: int, shared_most: int) -> Architecture:
    """An NVIDIA card. One that is not listed is described by what it says of itself."""
    name = f"sm_{major}{minor}"
    return ARCHITECTURES.get(name) or evolve(
        ARCHITECTURES["sm_120"], name=name, major=major, minor=minor, shared_most=shared_most
    )
