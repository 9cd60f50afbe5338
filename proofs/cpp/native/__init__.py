"""Running the same IR as machine code, one input at a time."""
