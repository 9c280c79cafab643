circular_block:
  _target_: covsim.schemes.CircularBlock
