import { isArtifact } from "../artifacts.ts";
import { session } from "../bridge.ts";
import { CallError } from "../errors.ts";
import { stat } from "../inside/files.ts";
import { agentPath, fieldOf, textOf } from "../paths.ts";
import { isPlanned, placeholder } from "../planned.ts";
import * as http from "../tenant/requests.ts";
import { type Content, fileOf, type FileSource } from "../uploads.ts";
import { deleteFile, tempFile } from "./files.ts";
import { type App, installedApps } from "./launch.ts";
import { putFile, wasWritten } from "./transfer.ts";

// Folders that phones have and computers don't.
const DEVICE_FOLDER =
  /^(\/private)?\/var\/(mobile|containers)\/|^\/data\/(local|app|data)\/|^\/(sdcard|storage\/emulated)\//;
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

/** The app that is new, or else the one whose install changed, or else the one installed last. */
function arrival(before: App[], after: App[]): string {
  const stamp = (app: App) => `${app.bundleID} ${app.Date} ${app.bundlePath}`;
  const [ids, stamps] = [new Set(before.map((app) => app.bundleID)), new Set(before.map(stamp))];
  const newestFirst = after.toSorted((a, b) => (b.Date ?? 0) - (a.Date ?? 0));
  const app = newestFirst.find((each) => !ids.has(each.bundleID)) ??
    newestFirst.find((each) => !stamps.has(stamp(each))) ??
    newestFirst.find((each) => each.applicationType !== "System");
  if (app) return app.bundleID;
  throw new CallError("The device accepted the package, but lists no new app. Check agent.appList().", {
    kind: "state",
  });
}

function installFrom(id: string, path: string): Promise<string> {
  const install = async () => {
    const before = session.dryRun ? [] : await installedApps(id);
    await http.post(`${agentPath(id)}/app/install`, { path });
    return session.dryRun
      ? placeholder(session.stopPartial) as unknown as string
      : arrival(before, await installedApps(id));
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
