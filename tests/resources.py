"""What a compiled kernel takes of a multiprocessor, read from the compiler's own output."""

import io
import struct
from typing import NamedTuple

from elftools.elf.elffile import ELFFile

from kernspec.impl.dispatch.interface import round_up
from kernspec.impl.runners import offline, rtc
from kernspec.impl.runners.instances import instance_of

REGISTER_COUNT, FRAME_SIZE = 0x2F, 0x11  # attributes in a cubin's .nv.info
NVIDIA_THREADS = {"sm_75": 1024, "sm_90": 2048}  # that a multiprocessor holds


class Resources(NamedTuple):
    registers: int  # a thread
    spilled: int  # bytes a thread of spills and stack
    shared: int  # bytes a block, static and dynamic
    blocks: int  # that fit a multiprocessor


def resources(launch, architecture):
    instance = instance_of(launch, architecture)
    x, y, z = launch.block
    read = _nvidia if architecture.vendor == "cuda" else _amd
    return read(instance, x * y * z, launch.shared)


def _nvidia(instance, threads, dynamic):
    card, code = instance.architecture, rtc.compiled(instance)
    elf = ELFFile(io.BytesIO(code.image))
    symbols = [each.name for each in elf.get_section_by_name(".symtab").iter_symbols()]
    info, at, facts = elf.get_section_by_name(".nv.info").data(), 0, {}
    while at < len(info):
        form, attribute, size = struct.unpack_from("<BBH", info, at)
        if attribute in (REGISTER_COUNT, FRAME_SIZE):
            symbol, value = struct.unpack_from("<II", info, at + 4)
            facts[symbols[symbol], attribute] = value
        at += 4 + (size if form == 4 else 0)
    static = elf.get_section_by_name(f".nv.shared.{code.symbol}")
    # From sm_90 on, the section starts with the kilobyte that the system keeps for each block.
    reserve = 1024 if card.major >= 9 else 0
    shared = max(static.data_size - reserve if static else 0, 0) + dynamic
    registers = facts[code.symbol, REGISTER_COUNT]
    warps_by_registers = 4 * (16384 // (32 * round_up(registers, 8)))
    blocks = min(
        warps_by_registers // (threads // 32),
        (card.shared_most + reserve) // max(shared + reserve, 1),
        NVIDIA_THREADS[card.name] // threads,
    )
    return Resources(registers, facts[code.symbol, FRAME_SIZE], shared, blocks)


def _amd(instance, threads, dynamic):
    usage = offline.amd_assembly(instance).usage()
    assert usage.warp_size == instance.kernel.warp_size
    blocks = usage.blocks(instance.architecture, threads, dynamic)
    return Resources(usage.vector_registers, usage.scratch, usage.static_shared + dynamic, blocks)
