// Files that the host keeps for scripts: downloads, and what scripts save.

import { call, session, wireValue } from "../core/bridge.ts";
import { CallError } from "../core/errors.ts";
import { describeValue, fieldOf, textOf } from "../core/paths.ts";

/** A file on the host. It outlives the run. */
export interface Artifact {
  name: string;
  path: string;
  bytes: number;
  sha256: string;
  kind: string;
  /** Its path on the device, in an archive or on the user's machine, or its URL. */
  source?: string;
}

export interface ArtifactListOptions {
  /** A reply's `run_id`, for that run's alone. */
  run?: string;
}

/** An artifact or its `path`, from this run or an earlier one. */
export type ArtifactRef = string | { path: string };

export interface ByteRange {
  /** Negative counts from the end. */
  offset?: number;
  length?: number;
}

// <run id>/<name>, which on the user's machine follows the artifacts' folder.
export const ARTIFACT_PATH = /^(?:\/.*\/)?\d{8}-\d{6}-[0-9a-f]{8}\/[^/\n]+$/;

const MIB = 1024 * 1024;
const MAX_READ_BYTES = 512 * MIB;
let lastSaveKey = 0;

/** How much data one message carries. */
export function partBytes(): number {
  return Math.min(4 * MIB, session.frameBytes >> 1);
}

export function pathOf(artifact: ArtifactRef): string {
  return textOf(fieldOf(artifact, "path"), "an artifact or its path");
}

export function isArtifact(value: unknown): value is Artifact {
  return typeof value === "object" && value !== null && "path" in value && "sha256" in value;
}

export function isBinary(value: unknown): value is ArrayBuffer | ArrayBufferView | Blob {
  return ArrayBuffer.isView(value) || value instanceof ArrayBuffer || value instanceof Blob;
}

/** Text as UTF-8, binary data as it is, and anything else as JSON. */
export async function toBytes(data: unknown): Promise<Uint8Array> {
  if (ArrayBuffer.isView(data)) return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  if (data instanceof ArrayBuffer) return new Uint8Array(data);
  if (data instanceof Blob) return await data.bytes();
  if (data === undefined || data instanceof Promise || typeof data === "function") {
    throw new CallError(`Expected text, bytes or a JSON value, but got ${describeValue(data)}.`);
  }
  return new TextEncoder().encode(typeof data === "string" ? data : JSON.stringify(data, wireValue));
}

export function statArtifact(artifact: ArtifactRef): Promise<Artifact> {
  return call({ op: "artifacts.stat", path: pathOf(artifact) });
}

/**
 * List the artifacts of this run and earlier ones, newest first.
 * @example
 * await artifacts.save("note.txt", "hello");
 * return (await artifacts.list()).map((artifact) => artifact.name);
 */
export function listArtifacts(options?: ArtifactListOptions): Promise<Artifact[]> {
  return call({ op: "artifacts.list", run: options?.run });
}

/**
 * Read an artifact's bytes, whole or a range of them.
 * @example
 * const device = await corellium.instances.find("iphone-lab");
 * const signature = await artifacts.bytes(await device.screenshot(), { offset: 1, length: 3 });
 * return new TextDecoder().decode(signature);
 */
export async function readBytes(artifact: ArtifactRef, range: ByteRange = {}): Promise<Uint8Array> {
  const { offset = 0, length = Infinity } = range;
  if (!Number.isInteger(offset) || !(length >= 0)) {
    throw new CallError(`A range is {offset, length} in whole bytes, not ${describeValue(range)}.`);
  }
  const { path, bytes: size } = await statArtifact(artifact);
  const start = offset < 0 ? Math.max(0, size + offset) : Math.min(offset, size);
  const count = Math.min(Math.floor(length), size - start);
  if (count > MAX_READ_BYTES) {
    throw new CallError(
      `${count} bytes are too many to hold at once. Read them in parts, with {offset, length}.`,
      {
        kind: "limit",
      },
    );
  }
  const data = new Uint8Array(count);
  let filled = 0;
  // Even an empty range asks the host, which is what refuses a sealed artifact.
  do {
    const wanted = { offset: start + filled, length: Math.min(count - filled, partBytes()) };
    const part = await call<Uint8Array>({ op: "artifacts.read", path, ...wanted });
    if (part.length < wanted.length) throw new CallError(`${path} has been cut short since it was saved.`);
    data.set(part, filled);
    filled += part.length;
  } while (filled < count);
  return data;
}

/**
 * Save text, bytes or a JSON value as a new artifact, for the user or a later run.
 * @example
 * const devices = await corellium.instances.list();
 * return await artifacts.save("devices.csv", devices.map((d) => `${d.name},${d.state}`).join("\n"));
 */
export async function saveArtifact(name: string, data: unknown): Promise<Artifact> {
  const header = { op: "artifacts.save", name: textOf(name, "a file name"), key: `save-${++lastSaveKey}` };
  let rest = await toBytes(isArtifact(data) ? await readBytes(data) : data);
  for (const size = partBytes(); rest.length > size; rest = rest.subarray(size)) {
    await call({ ...header, more: true }, rest.subarray(0, size));
  }
  return await call(header, rest);
}

/** On the user's machine by the list, because asking about a path that is no artifact would count as a refused call. */
export async function artifactAt(where: string): Promise<Artifact | undefined> {
  if (session.shared) return ARTIFACT_PATH.test(where) ? await statArtifact(where) : undefined;
  return where.startsWith("/") ? (await listArtifacts()).find(({ path }) => path === where) : undefined;
}

export const isUrl = (text: string): boolean => /^[a-z][a-z0-9+.-]*:\/\//i.test(text);
