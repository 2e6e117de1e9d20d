"""Proposals, each a change to one file on the default branch, from draft to pull request."""
