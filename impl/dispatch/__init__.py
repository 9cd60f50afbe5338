"""Dispatchers: pure functions from a device and operands to a plan of launches."""
