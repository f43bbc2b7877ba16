"""NumPy's operators and functions for ferry.Array.

Array's methods refer to this package before its modules can be imported, so it imports none.
"""
