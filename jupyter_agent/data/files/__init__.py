"""Inspecting data files, with no model, and writing the plain cell that reads them.

`sources` imports nothing heavy, so that a wrong path is refused at once. `plan` does the rest.
"""
