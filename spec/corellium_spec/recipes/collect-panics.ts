/**
 * Find the devices whose kernel has panicked, and save their panics and console logs.
 * @operation GET /v1/instances/{instanceId}/panics
 * @operation GET /v1/instances/{instanceId}/consoleLog
 */
(async () => {
  const found = await Promise.all((await corellium.instances.list()).map(async ({ id, name }) => {
    const device = corellium.instance(id);
    const panics = await device.panics();
    if (panics.length === 0) return [];
    const saved = await artifacts.save(`${name}-panics.json`, { panics, console: await device.consoleLog() });
    return [{ name, panics: panics.length, evidence: saved.path }];
  }));
  return found.flat();
});
