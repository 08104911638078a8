/**
 * Take a snapshot, try something risky, and restore the snapshot whatever happens.
 * @operation POST /v1/instances/{instanceId}/snapshots
 * @operation POST /v1/instances/{instanceId}/snapshots/{snapshotId}/restore
 * @destructive
 */
(async () => {
  const device = await corellium.instances.find("iphone-lab");
  const agent = await device.agent();
  const checkpoint = await device.takeSnapshot("checkpoint");
  try {
    await agent.uninstallApp("com.example.notes");
  } finally {
    await device.restoreSnapshot(checkpoint.id);
  }
  await agent.ready();
  return (await agent.appList()).apps.map((app) => app.bundleID);
});
