"""A document of paragraphs, tables and figures, and its writers.

`reading` and `printed` make the `blocks` from a notebook's Markdown and outputs. `markdown`, `web`,
`word` and `slides` each write them in one format. A block holds only plain text, and each writer
escapes it, so nothing from the data or the model can become markup.
"""
