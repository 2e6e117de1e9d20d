"""Runs a repository's code, and an agent's commands, where they can reach nothing of ours."""
