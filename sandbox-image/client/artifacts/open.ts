// Files from outside the tenant.

import { call } from "../core/bridge.ts";
import { fieldOf, textOf } from "../core/paths.ts";
import { withItsLog } from "./sqlite-log.ts";
import { type Artifact, artifactAt, isUrl } from "./store.ts";

export interface UploadUrl {
  /** A shell command that sends the file. */
  curl: string;
  /** Takes one PUT. */
  url: string;
  /** The artifact's, once it is sent. */
  path: string;
  expires: string;
  /** Where the user can upload it in a browser instead. */
  page?: string;
}

/**
 * Copy a file on the user's machine, or a URL, into an artifact.
 * Files come only from CORELLIUM_INPUT_DIRS, and URLs only from CORELLIUM_DOWNLOAD_HOSTS. A local SQLite database's `-wal` or `-journal` file comes too. An artifact's path gives that artifact.
 * @example
 * const app = await artifacts.open("https://example.com/app.ipa");
 * return { bytes: app.bytes, sha256: app.sha256 };
 */
export async function openArtifact(pathOrUrl: string): Promise<Artifact> {
  const where = textOf(fieldOf(pathOrUrl, "local", "url", "path"), "a local path or a URL");
  if (isUrl(where)) return await call({ op: "artifacts.open", source: { url: where } });
  const open = (suffix: string, name?: string) =>
    call<Artifact>({ op: "artifacts.open", source: { local: where + suffix }, name });
  return await artifactAt(where) ?? await withItsLog(await open(""), open);
}

/**
 * Get a URL to upload a file from the user's machine to a shared service, which reads no local file.
 * Give the file's local path or name. Return the answer, run its `curl` line in a shell, and pass its `path` as an artifact in the next run. The URL works once, for 15 minutes. A server on the user's own machine needs no upload, and says so.
 * @example
 * // The answer on a shared service, and else the advice to pass the local path.
 * return await artifacts.uploadUrl("build/app.apk").catch((error) => error.message);
 */
export function uploadUrl(name: string): Promise<UploadUrl> {
  return call({ op: "artifacts.uploadUrl", name: textOf(name, "a file's name or local path") });
}
