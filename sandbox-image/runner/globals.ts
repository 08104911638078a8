// What a script finds in scope. This is tidiness: the sandbox is the boundary.

import { SCRIPT_NAME } from "./errors.ts";

const REMOVED = [
  "fetch",
  "WebSocket",
  "EventSource",
  "Worker",
  "BroadcastChannel",
  "caches",
  "close",
  "postMessage",
];
// Deno's own Node modules look these up as globals, so they cannot simply be removed.
const KEPT_FOR_MODULES = ["Deno", "process"];

function define(name: string, value: unknown): void {
  Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
}

function hideFromScript(name: string): void {
  const value = Reflect.get(globalThis, name);
  const get = () => {
    const trace = { stack: "" };
    Error.captureStackTrace(trace, get);
    const reader = trace.stack.split("\n", 2)[1] ?? "";
    return /\b(ext|node|file):/.test(reader) && !reader.includes(SCRIPT_NAME) ? value : undefined;
  };
  Object.defineProperty(globalThis, name, { get, set: (own) => define(name, own), configurable: true });
}

export function installGlobals(members: Record<string, unknown>): void {
  for (const name of REMOVED) Reflect.deleteProperty(globalThis, name);
  KEPT_FOR_MODULES.forEach(hideFromScript);
  for (const [name, value] of Object.entries(members)) define(name, value);
}
