"""`covsim.audit`: a function's limits against covsim's own, sample by sample."""
