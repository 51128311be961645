"""R through rpy2's `%%R` cells. See docs/general.md.

`source`, `effects` and `magic` read such cells, and need neither R nor rpy2.
"""
