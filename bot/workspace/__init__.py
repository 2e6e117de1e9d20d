"""One owner's repository: its settings, its state, its forge and its domains."""
