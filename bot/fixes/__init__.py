"""A fix for another repository: the list of those, its record, its risks and its twins."""
