"""A package, so that the cluster ends with the last of these tests."""
