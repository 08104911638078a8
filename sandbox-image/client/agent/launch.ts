// Reaching the agent, and launching an app through it.

import type { Json } from "../core/bridge.ts";
import { CallError, hasStatus } from "../core/errors.ts";
import { agentPath, fieldOf, segment, textOf } from "../core/paths.ts";
import { MINUTE_MS, timeoutOf, waitFor, type WaitOptions } from "../core/wait.ts";
import { describe, failIfBroken, isResting, notRunning, readInstance, wasPlanned } from "../device/state.ts";
import * as http from "../tenant/requests.ts";

export interface App {
  bundleID: string;
  name: string;
  running: boolean;
  /** `User` or `System`. */
  applicationType: string;
  /** The folder that holds the app's own files. */
  bundleDataPath: string;
  [field: string]: Json;
}

const AGENT_TIMEOUT_MS = 20 * MINUTE_MS;

/** Why the agent cannot be used yet, or nothing if it can. Until then, it answers with errors as often as with false. */
async function obstacle(id: string): Promise<string | undefined> {
  let answer = "not ready";
  try {
    if ((await http.get(`${agentPath(id)}/app/ready`))?.ready) return undefined;
  } catch (error) {
    if (!(error instanceof CallError) || error.kind !== "tenant" || hasStatus(error, 401, 403, 501)) {
      throw error;
    }
    answer = `answering ${error.status}`;
  }
  const instance = await readInstance(id);
  failIfBroken(instance);
  if (instance.state !== "on" && isResting(instance)) throw notRunning(instance);
  return `agent ${answer}, device ${describe(instance)}`;
}

export async function untilReady(id: string, options?: WaitOptions): Promise<void> {
  if (wasPlanned(id)) return;
  await waitFor({
    goal: `the agent of device ${id}`,
    timeoutMs: timeoutOf(options, AGENT_TIMEOUT_MS),
    read: () => obstacle(id),
    isDone: (seen) => seen === undefined,
    describe: String,
  });
}

export function bundleIdOf(app: unknown): string {
  return textOf(fieldOf(app, "bundleID", "bundleId"), "a bundle id");
}

export function appPath(id: string, app: unknown): string {
  return `${agentPath(id)}/app/apps/${segment(bundleIdOf(app))}`;
}

export async function installedApps(id: string): Promise<App[]> {
  return (await http.get(`${agentPath(id)}/app/apps`)).apps ?? [];
}

export async function launch(id: string, bundleId: string): Promise<void> {
  const run = () => http.post(`${appPath(id, bundleId)}/run`);
  try {
    await run();
  } catch (error) {
    // The tenant refuses an app that is running, and any app on a locked iOS device. Neither launched anything.
    if (!hasStatus(error, 400, 409)) throw error;
    const apps = await installedApps(id);
    const app = apps.find(({ bundleID }) => bundleID === bundleIdOf(bundleId));
    if (app?.running) return;
    if (!app) {
      const others = apps.filter(({ applicationType }) => applicationType !== "System").map((each) =>
        each.bundleID
      );
      (error as Error).message += ` It is not installed. These are: ${
        others.slice(0, 20).join(", ") || "none"
      }.`;
    }
    if (!app || !/lock/i.test((error as Error).message)) throw error;
    await http.post(`${agentPath(id)}/system/unlock`);
    await run();
  }
}
