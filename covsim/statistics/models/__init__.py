"""Statistics that fit a model. Their terms are its coefficients."""
