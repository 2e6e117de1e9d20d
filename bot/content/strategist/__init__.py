"""The Strategist picks the topics. It has no web access."""
