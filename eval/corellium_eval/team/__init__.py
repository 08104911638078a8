"""The shared service on real parts, all on loopback: the rig of its tests, its benchmark and its soak."""
