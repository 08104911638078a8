/**
 * Report each project's free cores and its devices by state.
 * @operation GET /v1/projects
 * @operation GET /v1/instances
 */
(async () => {
  const [projects, devices] = await Promise.all([corellium.projects.list(), corellium.instances.list()]);
  return projects.map((project) => {
    const byState: Record<string, string[]> = {};
    for (const device of devices.filter((each) => each.project === project.id)) {
      (byState[device.state] ??= []).push(device.name);
    }
    return { project: project.name, freeCores: project.quotas.cores - project.quotasUsed.cores, byState };
  });
});
