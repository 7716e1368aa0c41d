"""One policy in each file. `addon.py` says which are on, and in what order."""
