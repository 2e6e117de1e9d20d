"""Text in (decoding, YAML, typed values) and text out (escaping, redaction)."""
