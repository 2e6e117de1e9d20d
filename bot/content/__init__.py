"""The content pipeline: the Observer, the Strategist, the Marketer and the Publisher."""
