"""The Observer, which reads and stores the articles' counters. It uses no model."""
