"""The only code that merges. It gathers facts, decides in a pure function, then acts."""
