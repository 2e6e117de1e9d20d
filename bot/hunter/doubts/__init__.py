"""Finds reasons for a human to read a proven patch, by running and parsing it."""
