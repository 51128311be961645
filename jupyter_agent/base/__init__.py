"""What every part needs: errors, settings, text, secrets, files and the cells' metadata."""
