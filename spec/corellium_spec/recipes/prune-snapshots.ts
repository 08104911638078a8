/**
 * Delete old snapshots, keeping each device's newest and its fresh one. Try it with dry_run first.
 * @operation DELETE /v1/snapshots/{snapshotId}
 * @operation GET /v1/instances/{instanceId}/snapshots
 * @destructive
 */
(async () => {
  const deleted: string[] = [];
  for (const { id, name } of await corellium.instances.list("Mobile Security")) {
    const taken = (await corellium.instance(id).snapshots()).filter((snapshot) => !snapshot.fresh);
    for (const snapshot of taken.sort((a, b) => b.date - a.date).slice(1)) {
      await corellium.snapshots.del(snapshot.id);
      deleted.push(`${name}: ${snapshot.name}`);
    }
  }
  return deleted;
});
