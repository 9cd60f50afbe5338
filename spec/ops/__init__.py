"""The ops, by name."""

from kernspec.spec.ops.attention import FLASH_ATTN_EXT

__all__ = ["FLASH_ATTN_EXT", "OPS"]

OPS = {op.name: op for op in (FLASH_ATTN_EXT,)}
