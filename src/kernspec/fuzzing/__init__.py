"""Fuzz campaigns. docs/architecture.md says how the parts fit together."""
