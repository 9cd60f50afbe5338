"""Python for the front end to trace. pytest must not rewrite it, so it is not in a test file."""
