import os
from pathlib import Path

import pytest

from corellium_mcp.sandbox.docker._image import ensure_image
from tests.support.cluster import OWN_FOLDER, Cluster
from tests.support.needs import need


@pytest.fixture(scope="package")
def running_cluster(docker_host):
    """The one in the folder that TEST_CLUSTER names, or else a new one.

    Docker comes first, or a private engine could be started on the cluster's network.
    """
    need(Cluster.obstacle() is None, Cluster.obstacle())
    if folder := os.environ.get("TEST_CLUSTER"):
        yield Cluster(Path(folder))
        return
    cluster = Cluster(Path(os.environ[OWN_FOLDER]))
    try:
        cluster.script("up")
        yield cluster
    finally:
        cluster.remove()


@pytest.fixture(scope="module")
def cluster(running_cluster):
    """The module's tests, and all that they start, are on the cluster's network, and KUBECONFIG is set.

    That network has its own loopback and no way out. So don't use the session's `postgres` or `s3` here.
    """
    with running_cluster.joined(), pytest.MonkeyPatch.context() as patch:
        patch.setenv("KUBECONFIG", str(running_cluster.kubeconfig))
        yield running_cluster


@pytest.fixture(scope="package")
def sandbox_image(running_cluster, docker_client):
    """Its name. Both nodes have it."""
    image = ensure_image(docker_client, None)
    running_cluster.load(docker_client, image)
    return image


@pytest.fixture
def namespace(cluster):
    with cluster.namespace() as name:
        yield name
