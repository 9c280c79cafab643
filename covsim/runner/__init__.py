"""Computes batches of experiments, here or on workers. It knows no files."""
