"""Inspecting data files, with no model, and writing the plain cell that reads them.

`sources` finds the files. It imports nothing heavy, so that a wrong path is refused at once.
`plan` passes each file to the module for its format, which returns a `Table`. For text files and
sheets, `layout` finds the table among the rows. `columns` judges the values, and `cell` writes
the code. A big text file also goes through `quick` or `scan`, and one too big for memory `lazy`.
"""
