"""Declarations of ops, and the vocabulary for them."""

from kernspec.spec.ops.attention import FLASH_ATTN_EXT

__all__ = ["FLASH_ATTN_EXT"]
