"""Who may do what to a task. No I/O."""
