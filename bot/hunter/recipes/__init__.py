"""Learns from a repository's own files how it is installed and tested."""
