"""Where released modules are now."""

MOVES = {
    "backend": "_executor",
    "runs.run": "runs._life",
    "sandbox.advice": "sandbox.docker._advice",
    "sandbox.confinement": "sandbox.docker._confinement",
    "sandbox.container": "sandbox.docker._container",
    "sandbox.docker_api": "sandbox.docker._api",
    "sandbox.engine": "sandbox.docker._engine",
    "sandbox.image": "sandbox.docker._image",
    "sandbox.owner": "sandbox.docker._owner",
    "settings.sources": "settings._gathering",
}
