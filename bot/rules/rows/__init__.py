"""The one reader of rows of metrics, for stored lines and for imports: names, values and JSON."""
