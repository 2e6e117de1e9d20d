"""Tells the owner, in plain text."""
