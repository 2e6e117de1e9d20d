"""The workspace that `countersign demo` makes, and its sample data."""
