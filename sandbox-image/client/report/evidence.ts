// Turns a finding's evidence, of whatever shape, into exhibits: excerpts, files and images.

import { ARTIFACT_PATH, isArtifact, isBinary, statArtifact } from "../artifacts/store.ts";
import { wireValue } from "../core/bridge.ts";
import { CallError } from "../core/errors.ts";
import { baseName, fieldOf } from "../core/paths.ts";
import { warn } from "../core/warn.ts";
import { isRecord } from "./fields.ts";
import { Attachments, isStoredFile, isStoredImage } from "./attachments.ts";
import type { ReportExhibit } from "./model.ts";

const MAX_CHARACTERS = 10_000;
const MAX_EXHIBITS = 200;

// Of no use to a report's reader, and `source` may be a path on the tester's machine.
const ARTIFACT_FIELDS = ["name", "bytes", "sha256", "kind", "source", "result", "adopted", "files", "lines"];
const ACCOUNT_FIELDS = ["complete", "skipped", "warnings"];

/** An exhibit whose artifact has yet to be looked up. */
type Draft = ReportExhibit & { path?: string };

/** One for each report, which has one allowance for images. */
export class EvidenceReader {
  readonly #attachments: Attachments;

  constructor(embedsImages: boolean) {
    this.#attachments = new Attachments(embedsImages);
  }

  async read(evidence: unknown, id: string): Promise<ReportExhibit[]> {
    const exhibits = [];
    for (const { path, ...exhibit } of withinLimits(draftsOf(evidence), id)) {
      if (path === undefined) exhibits.push(this.#attachments.carry(exhibit));
      else exhibits.push({ ...exhibit, ...await this.#attachments.attach(await statArtifact(path)) });
    }
    return exhibits;
  }
}

function withinLimits(drafts: Draft[], id: string): Draft[] {
  const noted = (note: string) => {
    warn(`${id}: ${note} Save it all with artifacts.save(), and give that artifact as evidence too.`);
    return note;
  };
  const kept = drafts.length > MAX_EXHIBITS ? drafts.slice(0, MAX_EXHIBITS - 1) : drafts;
  const exhibits = kept.map((draft) => {
    if (!draft.text || draft.text.length <= MAX_CHARACTERS) return draft;
    const text = draft.text.slice(0, MAX_CHARACTERS).replace(/[\ud800-\udbff]$/, "");
    const note = noted(`The excerpt is cut to the first ${text.length} of ${draft.text.length} characters.`);
    return { ...draft, text, note: draft.note ? `${draft.note} ${note}` : note };
  });
  if (kept === drafts) return exhibits;
  return [...exhibits, {
    note: noted(`The evidence is cut to the first ${kept.length} of ${drafts.length} items.`),
  }];
}

/** A row that merely has a path and a hash, such as an app's binary, is none. */
function pathIfArtifact(value: unknown): string | undefined {
  if (isArtifact(value) && "kind" in value && "name" in value) return value.path;
  if (typeof value === "string" && ARTIFACT_PATH.test(value)) return value;
}

function draftsOf(value: unknown): Draft[] {
  if (value === undefined || value === null || value === "") return [];
  if (Array.isArray(value)) {
    const { complete, warnings } = value as { complete?: boolean; warnings?: string[] };
    const note = ["This list is incomplete.", ...warnings ?? []].join(" ");
    return [...value.flatMap(draftsOf), ...complete === false ? [{ note }] : []];
  }
  if (isRecord(value)) return isExhibit(value) ? [value] : draftsOfRecord(value);
  const path = pathIfArtifact(value);
  if (path) return [{ path }];
  const paths: string[] = [];
  return [{ text: spelledOut(value, paths) }, ...paths.map((path) => ({ path }))];
}

/** As a JSON report stores it. */
function isExhibit(value: Record<string, unknown>): boolean {
  const fields = Object.entries(value);
  return fields.length > 0 && fields.every(([name, field]) => {
    if (name === "file") return isStoredFile(field);
    if (name === "image") return isStoredImage(field);
    return ["caption", "text", "note"].includes(name) && typeof field === "string";
  });
}

function draftsOfRecord(record: Record<string, unknown>): Draft[] {
  const fields = new Map(Object.entries(record).filter(([, value]) => value !== undefined));
  const take = (name: string) => {
    const value = fields.get(name);
    if (typeof value === "string") return fields.delete(name) ? value : undefined;
  };
  const paths: string[] = [];
  if (pathIfArtifact(record) ?? pathIfArtifact(record.path)) {
    paths.push(take("path")!);
    for (const name of [...ARTIFACT_FIELDS, ...record.complete === true ? ACCOUNT_FIELDS : []]) {
      fields.delete(name);
    }
  }
  if (fields.has("excerpt") && record.count === 1) fields.delete("count");
  let caption = take("caption") ?? take("label") ?? take("title");
  if (caption === undefined && fields.has("excerpt")) {
    caption = [take("path"), take("kind")].filter(Boolean).join(" · ") || undefined;
  }
  const files: Draft[] = paths.splice(0).map((path) => ({ path }));
  for (const [name, value] of fields) {
    const named = fieldOf(value, "path");
    const path = name === "artifact" && typeof named === "string" ? named : pathIfArtifact(value);
    if (!path) continue;
    files.push({ path, caption: name === "artifact" ? undefined : name });
    fields.delete(name);
  }
  const excerpt = take("excerpt") ?? take("text");
  const lines = [...fields].map(([name, value]) => `${name}: ${spelledOut(value, paths)}`);
  const text = [excerpt ?? [], lines].flat().join("\n");
  const drafts: Draft[] = [...files, ...text ? [{ text }] : [], ...paths.map((path) => ({ path }))];
  if (caption === undefined) return drafts;
  const [first, ...rest] = drafts;
  const own = files.length > 1 ? first.caption : undefined;
  return [{ ...first, caption: own ? `${caption}: ${own}` : caption }, ...rest];
}

/** An artifact inside the value is named, and added to `paths`. */
function spelledOut(value: unknown, paths: string[]): string {
  if (typeof value === "string" || value instanceof Error) return String(value);
  const replacer = (key: string, inner: unknown) => {
    if (isBinary(inner)) throw new CallError("Its evidence holds bytes. Give artifacts.save(name, bytes).");
    if (typeof inner === "function") throw new CallError("Its evidence holds a function. Call it.");
    const path = pathIfArtifact(inner);
    if (path) paths.push(path);
    return path ? baseName(path) : wireValue(key, inner);
  };
  return JSON.stringify(value, replacer, 2);
}
