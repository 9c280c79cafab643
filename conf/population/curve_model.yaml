curve_model:
  _target_: covsim.populations.CurveModel
