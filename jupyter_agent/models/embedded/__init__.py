"""A local model, run by llama.cpp in a process that the user's kernels share."""
