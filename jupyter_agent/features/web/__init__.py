"""The web: fetching pages, searching, and a browser in a process of its own."""
