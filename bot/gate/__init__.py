"""The gate, which is the only code that merges: it gathers facts, decides, and then acts."""
