"""Corellium's own PyPI client, whose models reject a reply of the wrong shape, drives the simulator."""

import corellium
import pytest

from corellium_sim import Tenant, build_ipa, serve

# The client prefers v3, and says so at each v1 call.
pytestmark = pytest.mark.filterwarnings(r"ignore:[A-Z]+ /v[12]/.* is deprecated:DeprecationWarning")


@pytest.fixture(scope="module")
def sim():
    with serve(Tenant(delays="instant")) as simulator:
        yield simulator


def connect(sim, token):
    # The host is always given: the client's default is a real tenant.
    settings = corellium.Configuration(
        f"{sim.origin}/api", access_token=token, ssl_ca_cert=str(sim.ca_bundle)
    )
    return corellium.ApiClient(settings)


@pytest.fixture(scope="module")
def client(sim):
    connection = connect(sim, sim.token)
    yield connection
    connection.rest_client.pool_manager.clear()


def test_a_wrong_token_is_forbidden(sim):
    with pytest.raises(corellium.exceptions.ForbiddenException):
        corellium.ProjectsV1Api(connect(sim, "wrong")).v1_get_projects()


def test_create_install_run_and_delete(client):
    instances, agent = corellium.InstancesV1Api(client), corellium.AgentV1Api(client)
    models = corellium.ModelsV1Api(client)
    project = corellium.ProjectsV1Api(client).v1_get_projects()[0]
    model = models.v1_get_models()[0]
    version = models.v1_get_model_software(model.model)[0].version
    device = instances.v1_create_instance({"project": project.id, "flavor": model.flavor, "os": version}).id
    assert corellium.InstancesV2Api(client).v2_get_instance_state(device) == "on"
    assert agent.v1_agent_app_ready(device).ready
    path = agent.v1_agent_get_temp_filename(device)
    agent.v1_agent_upload_file(device, path, build_ipa())
    assert agent.v1_agent_get_file(device, path) == build_ipa()
    agent.v1_agent_install_app(device, {"path": path})
    agent.v1_agent_run_app(device, "com.example.app")
    assert [app.bundle_id for app in agent.v1_agent_list_apps(device).apps if app.running] == [
        "com.example.app"
    ]
    assert instances.v1_get_instance_screenshot(device, "png", 4).startswith(b"\x89PNG")
    with pytest.raises(corellium.exceptions.ConflictException):
        instances.v1_start_instance(device)
    instances.v1_delete_instance(device)
    with pytest.raises(corellium.exceptions.NotFoundException):
        instances.v1_get_instance(device)


def test_the_seed_data_parses(sim, client):
    instances, research = corellium.InstancesV1Api(client), sim.tenant.device("kernel-research").id
    assert instances.v1_get_instance(research).agent.info in sim.tenant.secrets()
    assert {"iphone-lab", "iphone-spare"} < {each.name for each in instances.v1_get_instances()}
    assert len(instances.v1_get_instance_panics(research)) == 1
    assert instances.v1_get_instance_peripherals(research).temperature == 25
    assert len(corellium.HypervisorHooksV1Api(client).v1_get_hooks(research)) == 2
    assert corellium.CoreTraceV1Api(client).v1_list_threads(research)[1].name == "launchd"
    assert len(corellium.HyperTraceV1Api(client).v1_kcrange(research)[0].range) == 2
    assert corellium.ImagesV1Api(client).v1_get_images()[0].name == "kernelcache.research"
    assert [team.label for team in corellium.TeamsV1Api(client).v1_teams()] == ["All Users", "Pentest"]


def test_snapshots(sim, client):
    snapshots, device = corellium.SnapshotsV1Api(client), sim.tenant.device("iphone-spare")
    taken = snapshots.v1_create_snapshot(device.id, {"name": "cold"})
    assert not taken.status.created and snapshots.v1_get_snapshot(taken.id).status.created
    snapshots.v1_restore_instance_snapshot(device.id, taken.id)
    assert device.state == "on"


def test_matrix(sim, client):
    matrix, device = corellium.AssessmentsV1Api(client), sim.tenant.device("android-lab").id
    created = matrix.v1_create_assessment(device, {"instanceId": device, "bundleId": "com.example.app"})
    matrix.v1_start_monitoring(device, created.id)
    matrix.v1_stop_monitoring(device, created.id)
    matrix.v1_run_tests(device, created.id, {"grep": "network"})
    assert matrix.v1_get_assessment_by_id(device, created.id).results.fail == 1
    assert len(matrix.v1_get_assessments_by_instance_id(device, device)) == 2
