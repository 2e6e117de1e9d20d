"""Strategies, metrics, and what follows from the two. Everything here is free of I/O."""
