"""Readers of what each platform knows about the owner's articles."""
