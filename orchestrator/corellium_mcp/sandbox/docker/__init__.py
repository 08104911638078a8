"""The `gvisor` and `docker` levels: a container a run, on a Docker engine."""
