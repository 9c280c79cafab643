m_out_of_n:
  _target_: covsim.schemes.MOutOfN
