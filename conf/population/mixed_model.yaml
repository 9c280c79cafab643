mixed_model:
  _target_: covsim.populations.MixedModel
