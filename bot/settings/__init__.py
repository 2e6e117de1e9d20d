"""The settings in `countersign.toml`: their types and defaults, and how the file is read."""
