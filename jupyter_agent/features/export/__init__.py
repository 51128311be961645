"""Notebooks that need no agent. `exporting.export_notebook` is the way in.

Nothing is imported here, because Jupyter Server imports `exporters` only to list them.
"""
