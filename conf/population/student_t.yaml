student_t:
  _target_: covsim.populations.StudentT
