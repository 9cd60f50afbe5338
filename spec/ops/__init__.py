"""The ops, by name."""

from kernspec.spec.ops.attention import FLASH_ATTN_EXT

OPS = {op.name: op for op in (FLASH_ATTN_EXT,)}
