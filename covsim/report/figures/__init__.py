"""Matplotlib figures, drawn without pyplot so that a caller's own figures are left alone."""
