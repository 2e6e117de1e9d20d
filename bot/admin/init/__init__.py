"""Sets a workspace up, and brings one up to date."""
