"""The roles. Each is a function of one `Shift`, and shares only dated files with the others."""
