"""The widgets of charts and tables."""
