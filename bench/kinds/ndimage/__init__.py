"""The tables of ferry.ndimage. Each module rows_FAMILY.py has a list ROWS."""
