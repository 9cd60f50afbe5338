"""Executing LLVM IR for all inputs at once."""
