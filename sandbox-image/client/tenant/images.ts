import { fileOf, type FileSource } from "../artifacts/uploads.ts";
import { type Json, request } from "../core/bridge.ts";
import { CallError } from "../core/errors.ts";
import { idOf, type Ref, segment, textOf } from "../core/paths.ts";
import { MINUTE_MS, timeoutOf, waitFor } from "../core/wait.ts";
import { readInstance } from "../device/state.ts";
import { resolveProject } from "./lookup.ts";
import * as http from "./requests.ts";

export interface TenantImage {
  id: string;
  name: string;
  type: string;
  size: number;
  [field: string]: Json;
}

export interface NewImage {
  /** Such as `kernel`, `ramdisk`, `devicetree`, `iotfirmware`, `fw` or `mast-wordlist`. */
  type: string;
  /** The file's name if left out. */
  name?: string;
  /** The device's project if left out. */
  project?: Ref;
  /** The device that the image is for. */
  instance?: Ref;
  /** True if the file is wrapped in a zip. */
  encapsulated?: boolean;
}

export interface FirmwareOptions {
  project?: Ref;
  filename?: string;
  timeoutMs?: number;
}

const FIRMWARE_TIMEOUT_MS = 45 * MINUTE_MS;

/**
 * List the uploaded images, in all projects or in one.
 * @operation GET /v1/images
 * @example
 * return (await corellium.images.list("Research")).map(({ name, type }) => ({ name, type }));
 */
export async function list(project?: Ref): Promise<TenantImage[]> {
  return await http.get("/v1/images", { project: project && await resolveProject(project) });
}

/**
 * Upload a kernel, ramdisk or other image from a local file, an artifact, a URL or bytes.
 * Replacing a device's image of that type, or adding a project's sixth, needs `allow_destructive`.
 * @operation POST /v1/images
 * @example
 * const device = await corellium.instances.find("iphone-spare");
 * const kernel = await artifacts.save("kernelcache", new Uint8Array([0xcf, 0xfa, 0xed, 0xfe]));
 * return (await corellium.images.upload(kernel, { type: "kernel", instance: device.id })).id;
 */
export async function upload(source: FileSource, options: NewImage): Promise<TenantImage> {
  const type = textOf(options?.type, 'an image type, such as {type: "kernel"}');
  const instance = options.instance && idOf(options.instance, "a device");
  const project = instance && !options.project
    ? (await readInstance(instance)).project
    : await resolveProject(options.project);
  const content = await fileOf(source);
  const name = options.name ?? content.name ?? type;
  const fields = {
    type,
    encoding: "plain",
    encapsulated: options.encapsulated ?? false,
    name,
    project,
    instance,
  };
  const form = { source: content.source, multipart: { fields, filename: name } };
  return await request({ method: "POST", path: "/v1/images", upload: form }, content.payload);
}

/**
 * Upload a firmware package (IPSW or Android zip), install it on the tenant, and wait until that is done.
 * @operation POST /v1/images/install-firmware
 * @operation POST /v1/images
 * @operation GET /v1/images/install-firmware/{taskId}
 * @destructive
 * @example
 * const firmware = await artifacts.save("custom.ipsw", new Uint8Array([0x50, 0x4b, 3, 4]));
 * return await corellium.images.installFirmware(firmware, { project: "Research" });
 */
export async function installFirmware(source: FileSource, options: FirmwareOptions = {}): Promise<Json> {
  const timeoutMs = timeoutOf(options, FIRMWARE_TIMEOUT_MS);
  const image = await upload(source, { type: "fw", name: options.filename, project: options.project });
  const { taskId } = await http.post("/v1/images/install-firmware", {
    imageId: image.id,
    filename: image.name,
  });
  return await waitFor<Json>({
    goal: `firmware ${image.name} to install (task ${taskId})`,
    timeoutMs,
    read: () => http.get(`/v1/images/install-firmware/${segment(taskId)}`),
    isDone(task) {
      if (task.status !== "error") return task.status === "complete";
      const reason = task.error ?? task.message ?? "no reason given";
      throw new CallError(`Firmware ${image.name} failed to install: ${reason}`, {
        kind: "state",
        body: task,
      });
    },
    describe: (task) => `status ${task.status}`,
  });
}
