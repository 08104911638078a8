/**
 * Power off every running device in a project at once, to free its cores.
 * @operation POST /v1/instances/{instanceId}/stop
 * @operation GET /v1/projects/{projectId}/instances
 */
(async () => {
  const running = (await corellium.instances.list("Mobile Security")).filter((d) => d.state === "on");
  const outcomes = await Promise.allSettled(running.map((d) => corellium.instance(d.id).stop()));
  return outcomes.map((outcome, index) => ({
    name: running[index].name,
    outcome: outcome.status === "fulfilled" ? "stopped" : outcome.reason.message,
  }));
});
