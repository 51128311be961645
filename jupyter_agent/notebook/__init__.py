"""Cells, their metadata and the headless runner."""
