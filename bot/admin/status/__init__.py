"""One screen on the whole workspace, for a terminal, for JSON and for the dashboard issue."""
