"""The loop, its events and its history. Nothing here imports IPython, widgets or a provider."""
