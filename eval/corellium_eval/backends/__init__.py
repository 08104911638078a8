"""What stands behind an arm: the simulator, a real tenant, or a recording of either."""
