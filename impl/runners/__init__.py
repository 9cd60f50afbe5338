"""Runners: they compile the kernels of a plan and launch them, on a GPU or on the CPU."""
