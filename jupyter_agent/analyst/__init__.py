"""The loop with a kernel: running steps, and the tools python, chart and load_data."""
