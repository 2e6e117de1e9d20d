"""What an owner does by hand, as opposed to what a role does on a schedule."""
