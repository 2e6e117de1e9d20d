"""The one model loop that every role uses. Start with `loop.py`.

The SDK takes seconds to import, so nothing here loads it until a model is called.
"""
