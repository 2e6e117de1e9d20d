"""Parses strategies and metrics, and judges the rules. Nothing in this package does I/O."""
