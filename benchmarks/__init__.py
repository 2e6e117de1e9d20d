"""Measures the product against its targets. `make bench` runs them all; name some to run those."""
