"""The to-do list that agents and humans share, and who may do what to a task on it."""
