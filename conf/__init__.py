"""One Hydra config file for each built-in component."""
