"""Interprets rows of metrics, in the same way for stored lines and for imported files."""
