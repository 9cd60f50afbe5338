"""What runs: the toolchain, child processes and the cache."""
