"""Proves invariants of GPU kernel dispatch against the real source."""
