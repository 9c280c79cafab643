"""What resampling says about a batch of samples: the loop over resamples, the evidence, and the rules."""
