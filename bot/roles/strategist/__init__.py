"""The Strategist picks the topics. It has no web access, and no tool but `submit`."""
