"""Which roles there are, when each is due, and the runner that records their runs."""
