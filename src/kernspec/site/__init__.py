"""The generated specification, and the Sphinx extension that writes it."""
