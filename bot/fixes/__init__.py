"""Fixes to hunted repositories: the list of repositories, and each fix's risks and record."""
