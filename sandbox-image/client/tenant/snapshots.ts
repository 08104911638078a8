import { idOf, type Ref, segment, textOf } from "../core/paths.ts";
import type { Snapshot } from "../device/snapshots.ts";
import * as http from "./requests.ts";

const snapshotPath = (id: Ref) => `/v1/snapshots/${segment(idOf(id, "a snapshot"))}`;

/**
 * Get one snapshot by its id.
 * @operation GET /v1/snapshots/{snapshotId}
 * @example
 * const device = await corellium.instances.find("iphone-lab");
 * const [first] = await device.snapshots();
 * return await corellium.snapshots.get(first.id);
 */
export function get(id: Ref): Promise<Snapshot> {
  return http.get(snapshotPath(id));
}

/**
 * Rename a snapshot.
 * @operation PATCH /v1/snapshots/{snapshotId}
 * @example
 * const device = await corellium.instances.find("iphone-lab");
 * const snapshot = await device.takeSnapshot("draft");
 * return (await corellium.snapshots.rename(snapshot.id, "final")).name;
 */
export function rename(id: Ref, name: string): Promise<Snapshot> {
  return http.patch(snapshotPath(id), { name: textOf(name, "a new name") });
}

/**
 * Delete a snapshot for good.
 * @operation DELETE /v1/snapshots/{snapshotId}
 * @destructive
 * @example
 * const device = await corellium.instances.find("iphone-lab");
 * const stale = (await device.snapshots()).filter((snapshot) => snapshot.name === "logged-in");
 * for (const snapshot of stale) await corellium.snapshots.del(snapshot.id);
 * return stale.length;
 */
export function del(id: Ref): Promise<null> {
  return http.del(snapshotPath(id));
}
