"""Describing variables and reading files."""
