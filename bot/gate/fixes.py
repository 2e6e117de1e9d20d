"""Whether a fix to another repository may merge itself."""
