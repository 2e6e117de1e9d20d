"""Countersign: agents propose, plain code decides, a human countersigns.

The public surface is the `countersign` command, its JSON output, the settings, the workflow inputs
and the stored formats. In Python, only `bot.__version__` and `bot.cli.main` are public.
"""

__version__ = "0.1.0"
