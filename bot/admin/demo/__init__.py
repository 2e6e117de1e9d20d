"""A sample workspace, and a run of every role on it, with no key and no network."""
