"""GitHub as a forge. Of these modules, `forge` is slow to import, because it needs PyGithub."""
