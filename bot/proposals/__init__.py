"""A proposal is a change to one file on the default branch. This is its life up to the gate."""
