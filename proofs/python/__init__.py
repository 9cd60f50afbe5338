"""The Python front end: from a plain function to a trace. It knows no kernel and no op."""
