"""What must hold: the trace and rule vocabulary, and the declarations. No I/O."""
