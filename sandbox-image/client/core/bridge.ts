// Calls to the host, multiplexed by id. The runner supplies the connection. See docs/protocol.md.

import { CallError } from "./errors.ts";
import { parseExactly } from "./exact-json.ts";
import { placeholder } from "./planned.ts";
import { warn } from "./warn.ts";

/** Whatever JSON the tenant sent. Scripts read it without declaring its shape. */
// deno-lint-ignore no-explicit-any
export type Json = any;

export interface Answer {
  id: number;
  type?: "value" | "planned" | "json" | "text" | "bytes";
  value?: unknown;
  error?: Partial<CallError>;
}

export type Source = { artifact: string } | { local: string } | { url: string };

export interface Upload {
  source?: Source;
  multipart?: { fields: Record<string, unknown>; filename?: string };
}

export interface BridgeRequest {
  method: string;
  path: string;
  query?: object;
  headers?: Record<string, string>;
  responseType?: "json" | "text" | "binary";
  body?: unknown;
  upload?: Upload;
  download?: string;
  name?: string;
}

interface Call {
  id: number;
  header: string;
  payload?: Uint8Array;
  settle(reply: [Answer, Uint8Array]): void;
}

const MAX_IN_FLIGHT = 128;
const DEFAULT_FRAME_BYTES = 16 * 1024 * 1024;
const DEFAULT_LOG_BYTES = 8 * 1024 * 1024;
const NOT_UTF8 = "A reply that was read as text is not UTF-8, so some of it is garbled. " +
  'Ask for it with responseType: "binary", and give artifacts.text() its `encoding`.';

const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
const inFlight = new Map<number, Call>();
const queued = new Set<Call>();
let lastId = 0;
let onLastAnswer: (() => void) | undefined;

/** What the runner knows of this run, and its ways to reach the host. */
export const session = {
  /** A private folder for files that last as long as the run. */
  scratch: "",
  dryRun: false,
  /** The host is a shared service, and not the user's machine. */
  shared: false,
  api: {} as Record<string, string[]>,
  /** Older names of members, as text with spaces between. Few scripts need them, so they stay unread. */
  aliases: undefined as Uint8Array | undefined,
  /** Devices that a dry run would have changed by now, so that there is nothing true to wait for. */
  plannedDevices: new Set<string>(),
  frameBytes: DEFAULT_FRAME_BYTES,
  logBytes: DEFAULT_LOG_BYTES,
  send(_header: string, _payload?: Uint8Array): void {},
  stopPartial(): void {},
  fail(_error: Error): void {},
  open(
    run: {
      dryRun?: boolean;
      shared?: boolean;
      api?: Record<string, string[]>;
      aliases?: Uint8Array;
      frameBytes?: number;
      logBytes?: number;
    },
  ): void {
    this.dryRun = run.dryRun ?? false;
    this.shared = run.shared ?? false;
    this.api = run.api ?? {};
    this.aliases = run.aliases;
    this.frameBytes = run.frameBytes ?? DEFAULT_FRAME_BYTES;
    this.logBytes = run.logBytes ?? DEFAULT_LOG_BYTES;
    onLastAnswer = undefined;
  },
};

function dispatch(): void {
  for (const next of queued) {
    if (onLastAnswer || inFlight.size >= MAX_IN_FLIGHT) return;
    queued.delete(next);
    inFlight.set(next.id, next);
    session.send(next.header, next.payload);
  }
}

export function answer(header: Answer, payload: Uint8Array): void {
  const answered = inFlight.get(header.id);
  inFlight.delete(header.id);
  if (!onLastAnswer) answered?.settle([header, payload]);
  else if (inFlight.size === 0) onLastAnswer();
  dispatch();
}

export function callsInFlight(): number {
  return inFlight.size;
}

/** From now on no call is sent, and none resumes the script. Resolves on the last answer to those in flight. */
export function abandonCalls(): Promise<void> {
  return new Promise((resolve) => onLastAnswer = resolve);
}

/** A `JSON.stringify` replacer that keeps what would otherwise go missing without a word. */
export function wireValue(_key: string, value: unknown): unknown {
  if (typeof value === "string") return value.toWellFormed();
  if (value instanceof Set) return [...value];
  if (value instanceof Map) return Object.fromEntries(value);
  if (value instanceof Promise) {
    throw new CallError("A call was given a promise. Add `await` to get its value.");
  }
  return value;
}

function checkSize(header: string, payload?: Uint8Array): void {
  const room = session.frameBytes - 4 - (payload?.length ?? 0);
  if (header.length * 3 <= room || new TextEncoder().encode(header).length <= room) return;
  throw new CallError(
    `A call may hold ${session.frameBytes} bytes (CORELLIUM_MAX_JSON_BYTES). Send large data as an artifact.`,
    { kind: "limit" },
  );
}

export async function call<T = Json>(
  header: { op: string; [field: string]: unknown },
  payload?: Uint8Array,
): Promise<T> {
  const id = ++lastId;
  const json = JSON.stringify({ id, ...header }, wireValue);
  checkSize(json, payload);
  const [{ type, value, error }, data] = await new Promise<[Answer, Uint8Array]>((settle) => {
    queued.add({ id, header: json, payload, settle });
    dispatch();
  });
  if (error) throw new CallError(error.message ?? "The call failed.", error);
  if (type === "json") return parseExactly(decoder.decode(data));
  if (type === "text") {
    if (Object(value).lossy) warn(NOT_UTF8);
    return decoder.decode(data) as T;
  }
  if (type === "bytes") return data as T;
  if (type === "planned") {
    if (typeof value === "string") session.plannedDevices.add(value);
    return placeholder(session.stopPartial) as T;
  }
  return (value ?? null) as T;
}

export function request<T = Json>(options: BridgeRequest, payload?: Uint8Array): Promise<T> {
  return call<T>({ op: "request", ...options }, payload);
}

/** Tells the client what the script is waiting for. */
export function progress(text: string): void {
  if (!onLastAnswer) session.send(JSON.stringify({ op: "progress", text: text.toWellFormed() }));
}
