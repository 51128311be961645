"""What every part needs: errors, settings, text, secrets, files and the cells' metadata."""

__version__ = "0.1.0"
