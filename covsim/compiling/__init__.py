"""Compiling users' statistics with numba, where that repays the time and changes no answer."""
