"""Describing variables, reading files, and drawing charts and figures."""
