"""The content platforms: reading their numbers, and posting to them."""
