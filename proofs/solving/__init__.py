"""Decides claims over a trace, and finds small witnesses."""
