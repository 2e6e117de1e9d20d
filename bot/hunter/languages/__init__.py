"""What the hunter knows about each programming language."""
