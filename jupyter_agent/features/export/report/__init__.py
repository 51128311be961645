"""A notebook's findings as a report for a reader who sees no request and no code.

`answers` picks the answers that stand, and `exhibits` their charts and tables. `caveats` and
`method` say how far they can be trusted, and `outline` puts it all in order. No model is asked.
"""
