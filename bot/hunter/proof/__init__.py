"""Proves a patch, or says why not, by running the tests itself in a clean checkout."""
