"""The run view, and the widgets of charts and tables."""
