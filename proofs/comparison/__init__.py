"""Two versions of a target over the same variables, so that unchanged logic has the same terms."""
