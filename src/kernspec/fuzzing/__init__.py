"""Fuzz campaigns. docs/campaigns.md says how the parts fit together."""
