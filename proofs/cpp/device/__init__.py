"""Device code: what a kernel was compiled with, and running its threads on the CPU."""
