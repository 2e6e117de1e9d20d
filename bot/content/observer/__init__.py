"""The Observer: reads the numbers, and has no opinion of them."""
