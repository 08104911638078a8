/**
 * Delete the devices that are off and whose names match a pattern. Try it with dry_run first.
 * @operation DELETE /v1/instances/{instanceId}
 * @operation GET /v1/instances
 * @destructive
 */
(async () => {
  const stale = (await corellium.instances.list()).filter((d) => d.state === "off" && /-spare$/.test(d.name));
  return await Promise.all(stale.map(async ({ id, name }) => {
    try {
      await corellium.instance(id).destroy();
      return { name, deleted: true };
    } catch (error) {
      return { name, deleted: false, error: String(error) };
    }
  }));
});
