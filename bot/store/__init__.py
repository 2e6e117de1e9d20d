"""The state branch: everything that the agents produce, changed only by transactions."""
