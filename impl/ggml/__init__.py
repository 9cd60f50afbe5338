"""Runs ops on a ggml that the user has built, through ctypes."""
