// The objects that a script starts from. `python -m corellium_spec.wrappers_generator` reads the tables of members
// here and in the two handle.ts files.

import { app } from "./artifacts/app.ts";
import { entries, extract } from "./artifacts/archives.ts";
import { har, http, httpBody, pcap } from "./artifacts/captures.ts";
import { diff } from "./artifacts/diff.ts";
import { plist, readJson, readText, xml } from "./artifacts/documents.ts";
import { openArtifact, uploadUrl } from "./artifacts/open.ts";
import { secrets } from "./artifacts/secrets.ts";
import { showArtifact } from "./artifacts/show.ts";
import { sqlite } from "./artifacts/sqlite.ts";
import { listArtifacts, readBytes, saveArtifact } from "./artifacts/store.ts";
import { expose } from "./core/expose.ts";
import { idOf, type Ref } from "./core/paths.ts";
import { type Device, deviceHandle } from "./device/handle.ts";
import { report } from "./report/report.ts";
import { buildApi, type CorelliumApi } from "./tenant/api.ts";
import * as images from "./tenant/images.ts";
import * as instances from "./tenant/instances.ts";
import * as projects from "./tenant/projects.ts";
import { del, get, getAll, patch, post, put, request } from "./tenant/requests.ts";
import * as snapshots from "./tenant/snapshots.ts";

/**
 * Get a device to act on, by its id. This makes no call.
 * @example
 * const [first] = await corellium.instances.list();
 * return await corellium.instance(first.id).snapshots();
 */
function instance(id: Ref): Device {
  return deviceHandle(idOf(id, "a device"));
}

const CORELLIUM = { request, get, getAll, post, put, patch, del, instance };
const PROJECTS = { ...projects };
const INSTANCES = { ...instances };
const SNAPSHOTS = { ...snapshots };
const IMAGES = { ...images };
const ARTIFACTS = {
  list: listArtifacts,
  bytes: readBytes,
  text: readText,
  json: readJson,
  save: saveArtifact,
  open: openArtifact,
  uploadUrl,
  show: showArtifact,
  sqlite,
  plist,
  xml,
  pcap,
  http,
  httpBody,
  har,
  entries,
  extract,
  report,
  app,
  secrets,
  diff,
};

const DEVICE_ACTIONS = [
  "start",
  "stop",
  "reboot",
  "pause",
  "unpause",
  "destroy",
  "rename",
  "screenshot",
  "agent",
];

function instancesHint(key: string): string | undefined {
  const action = ["del", "delete", "remove"].includes(key) ? "destroy" : key;
  if (DEVICE_ACTIONS.includes(action)) return `Did you mean corellium.instance(id).${action}()?`;
}

let api: CorelliumApi | undefined;

export const corellium = expose("corellium", {
  ...CORELLIUM,
  projects: expose("corellium.projects", PROJECTS),
  instances: expose("corellium.instances", INSTANCES, instancesHint),
  snapshots: expose("corellium.snapshots", SNAPSHOTS),
  images: expose("corellium.images", IMAGES),
  /** Built on first use, because the catalog arrives with the script. */
  get api(): CorelliumApi {
    return api ??= buildApi();
  },
});

export const artifacts = expose("artifacts", ARTIFACTS);
