"""The Marketer writes the planned topics, and queues each draft for a slot."""
