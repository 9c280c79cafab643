"""`covsim.interval`: intervals for the user's own sample, and how far to trust them."""
