classifier:
  _target_: covsim.populations.Classifier
