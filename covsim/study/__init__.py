"""From a Hydra config, keywords and overrides to a checked study."""
