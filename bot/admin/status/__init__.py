"""The workspace's status and past runs, for the terminal and for the dashboard issue."""
