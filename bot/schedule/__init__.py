"""The wrapper that every role runs inside, and the schedule."""
