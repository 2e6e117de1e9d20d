"""The Hunter, which finds, proves and files bug fixes. Start reading at `hunter.py`."""
