"""GitHub, reached as a GitHub App.

The SDKs are slow to import, so nothing is re-exported: take `App` from `tokens`, which is light,
and `GitHubForge` from `forge` once it is needed.
"""
