import { isArtifact } from "../artifacts/store.ts";
import { type Content, fileOf, type FileSource } from "../artifacts/uploads.ts";
import { session } from "../core/bridge.ts";
import { CallError } from "../core/errors.ts";
import { agentPath, fieldOf, textOf } from "../core/paths.ts";
import { isPlanned } from "../core/planned.ts";
import { pause } from "../core/wait.ts";
import * as http from "../tenant/requests.ts";
import { stat } from "./browse.ts";
import { deleteFile, tempFile } from "./files.ts";
import { type App, installedApps } from "./launch.ts";
import { putFile, wasWritten } from "./transfer.ts";

// Folders that phones have and computers don't.
const DEVICE_FOLDER =
  /^(\/private)?\/var\/(mobile|containers)\/|^\/data\/(local|app|data)\/|^\/(sdcard|storage\/emulated)\//;
const SECOND_MS = 1000;
const PLANNED_TEMP_FILE = "/tmp/planned-upload";

/** The latest install on each device. The app list tells which app arrived only if they go one at a time. */
const installs = new Map<string, Promise<unknown>>();

function pathOnDevice(id: string, source: unknown): string | undefined {
  if (isArtifact(source)) return undefined;
  const named = fieldOf(source, "device", "devicePath");
  if (named !== source) return textOf(named, "a path on the device");
  const path = fieldOf(source, "path");
  return typeof path === "string" && (wasWritten(id, path) || DEVICE_FOLDER.test(path)) ? path : undefined;
}

function existsOnDevice(id: string, path: string): Promise<boolean> {
  return stat(id, path).then(() => true, () => false);
}

/** The user's apps that share the latest install date. */
function latest(apps: App[]): App[] {
  const own = apps.filter(({ applicationType }) => applicationType !== "System");
  const newest = Math.max(...own.map((app) => app.Date ?? 0));
  return own.filter((app) => (app.Date ?? 0) === newest);
}

/** The app that is new, or else the one whose install changed, or else the one installed last. */
function arrival(before: App[], after: App[]): string {
  const changed = (stamp: (app: App) => string) => {
    const earlier = new Set(before.map(stamp));
    return after.filter((app) => !earlier.has(stamp(app)));
  };
  const guesses = [
    changed((app) => app.bundleID),
    changed((app) => `${app.Date} ${app.bundlePath} ${app.bundleID}`),
  ];
  const found = guesses.find((apps) => apps.length > 0) ?? after;
  const candidates = found.length === 1 && found !== after ? found : latest(found);
  if (candidates.length === 1) return candidates[0].bundleID;
  const ids = candidates.map((app) => app.bundleID).join(", ") || "none is new";
  throw new CallError(
    `The package is installed, but the app list does not show which app it is (${ids}). See agent.appList().`,
    { kind: "state" },
  );
}

/** Install dates count whole seconds, so a reinstall in the same second as other installs would not show. */
async function untilDatesDiffer(apps: App[]): Promise<void> {
  const tied = latest(apps);
  if (tied.length > 1 && Math.abs(Date.now() - tied[0].Date * SECOND_MS) < 2 * SECOND_MS) {
    await pause(SECOND_MS);
  }
}

function installFrom(id: string, path: string): Promise<string> {
  const send = () => http.post(`${agentPath(id)}/app/install`, { path });
  if (session.dryRun) return send();
  const install = async () => {
    const before = await installedApps(id);
    await untilDatesDiffer(before);
    await send();
    return arrival(before, await installedApps(id));
  };
  const turn = (installs.get(id) ?? Promise.resolve()).then(install, install);
  installs.set(id, turn);
  return turn;
}

async function uploadAndInstall(id: string, content: Content): Promise<string> {
  const given = await tempFile(id);
  const temp = isPlanned(given) ? PLANNED_TEMP_FILE : given;
  try {
    await putFile(id, temp, content);
  } catch (error) {
    const local = content.source && "local" in content.source ? content.source.local : "";
    const hostLacksIt = error instanceof CallError && ["refused", "invalid"].includes(error.kind);
    if (hostLacksIt && local.startsWith("/") && await existsOnDevice(id, local)) {
      return await installFrom(id, local);
    }
    throw error;
  }
  try {
    return await installFrom(id, temp);
  } finally {
    // The install may have consumed the package already.
    if (!session.dryRun && await existsOnDevice(id, temp)) await deleteFile(id, temp).catch(() => {});
  }
}

/**
 * Install an IPA or APK from a local file, an artifact, a URL or a path on the device, and get its bundle id.
 * A path is looked for among the artifacts, then on the user's machine (within CORELLIUM_INPUT_DIRS), then on the
 * device. One that this run wrote, or in a phone's own folder such as /var/mobile, is on the device. `{local}` or
 * `{device}` says which. URLs must be within CORELLIUM_DOWNLOAD_HOSTS.
 * @operation POST /v1/instances/{instanceId}/agent/v1/app/install
 * @operation PUT /v1/instances/{instanceId}/agent/v1/file/device/{filePath}
 * @operation POST /v1/instances/{instanceId}/agent/v1/file/temp
 * @example
 * const agent = await (await corellium.instances.find("iphone-lab")).agent();
 * const bundleId = await agent.installApp("https://example.com/app.ipa");
 * await agent.runApp(bundleId);
 * return bundleId;
 */
export async function installApp(id: string, source: FileSource | { device: string }): Promise<string> {
  const path = pathOnDevice(id, source);
  return await (path ? installFrom(id, path) : uploadAndInstall(id, await fileOf(source)));
}
