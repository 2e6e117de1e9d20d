"""`countersign init`: sets up a workspace, or brings an existing one up to date."""
