"""The Strategist, which picks the topics to write. It has no web access."""
