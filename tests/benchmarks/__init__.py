"""Times the command line on real releases: python -m tests.benchmarks [NAME]..."""
