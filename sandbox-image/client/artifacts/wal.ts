// A database's newest rows are often only in its write-ahead log. SQLite applies any log that it is given,
// right or wrong, so the log is pulled with its database and the pair is kept by name.

import { filePath } from "../agent/transfer.ts";
import { call, request } from "../core/bridge.ts";
import { CallError } from "../core/errors.ts";
import { type Artifact, statArtifact } from "./store.ts";

export const HEADER_BYTES = 100;

const MAGIC = "SQLite format 3\0";
const SMALLEST_PAGE_BYTES = 512;
const READ_VERSION_OFFSET = 19;
const WAL_MODE = 2;
// Not "-wal", which a log that the script pulls by itself at another time would also be named.
const PULLED_SUFFIX = ".wal";
const MISSING = /no such file|stat of file|not found|does not exist/i;

/** By a database's path, the log of its pull in this run, or null if the device had none. */
const pulled = new Map<string, Artifact | null>();

export function isDatabase(header: Uint8Array): boolean {
  return String.fromCharCode(...header.subarray(0, MAGIC.length)) === MAGIC;
}

export function usesWal(header: Uint8Array): boolean {
  return isDatabase(header) && header[READ_VERSION_OFFSET] === WAL_MODE;
}

export function readHeader({ path }: Artifact): Promise<Uint8Array> {
  return call({ op: "artifacts.read", path, length: HEADER_BYTES });
}

/** If `file`, just read from `path`, is a database in WAL mode, pulls its log too. Gives `file`. */
export async function withItsWal(deviceId: string, path: string, file: Artifact): Promise<Artifact> {
  const mayBeDatabase = file.kind !== "sealed" && file.bytes > 0 && file.bytes % SMALLEST_PAGE_BYTES === 0;
  if (!mayBeDatabase || !usesWal(await readHeader(file))) return file;
  try {
    const route = filePath(deviceId, `${path}-wal`);
    const name = file.name + PULLED_SUFFIX;
    pulled.set(file.path, await request({ method: "GET", path: route, responseType: "binary", name }));
  } catch (error) {
    if (!(error instanceof CallError)) throw error;
    if (error.status === 404 || MISSING.test(error.message)) pulled.set(file.path, null);
    else console.warn(`${path} was pulled without its write-ahead log: ${error.message}`);
  }
  return file;
}

/** The database's log, null if it is known to have none, or undefined if that is not known. */
export async function findWal(database: Artifact): Promise<Artifact | null | undefined> {
  if (pulled.has(database.path)) return pulled.get(database.path);
  for (const suffix of [PULLED_SUFFIX, "-wal"]) {
    try {
      return await statArtifact(database.path + suffix);
    } catch (error) {
      if (!(error instanceof CallError)) throw error;
    }
  }
}
