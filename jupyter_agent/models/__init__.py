"""Providers, the wire protocols and the embedded engine."""
