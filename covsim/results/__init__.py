"""Stored experiments, and the measures computed from them."""
