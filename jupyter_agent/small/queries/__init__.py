"""Everyday questions as typed queries, which a small model can't get wrong in many ways.

The request's words narrow each part of a query to a few candidates, the model chooses among
what is left, and the cell is written from the query. docs/small-models.md has the whole way.
"""
