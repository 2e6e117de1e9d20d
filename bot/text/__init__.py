"""Reads text (decoding, YAML, typed values) and makes text safe to write (escaping, redaction)."""
