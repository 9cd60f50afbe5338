"""Python dispatchers, whose answer is a plan, as targets."""
