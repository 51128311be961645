"""The features of a long analysis that need one file each. See `agent/kit.py`."""
