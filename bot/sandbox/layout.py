"""Where things are inside the sandbox. Always the same, so what set-up installed stays valid."""

WORK = "/sandbox/repo"
DEPENDENCIES = "/sandbox/deps"
REPORTS = "/sandbox/reports"
OBJECTS = "/sandbox/objects"
HOME = "/sandbox/home"
VENV = f"{DEPENDENCIES}/venv"
PROGRAMS = f"{DEPENDENCIES}/bin"

# Not root, even when we are: databases refuse to start as root.
USER = "hunter"
USER_ID = 1000
