"""Dispatchers in plain CUDA C++, as targets."""
