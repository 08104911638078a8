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

/** Whether the call of `callee` that is under way came from the runner, the client or Deno. */
function isCalledByModule(callee: (...args: never[]) => unknown): boolean {
  const trace = { stack: "" };
  Error.captureStackTrace(trace, callee);
  const caller = String(trace.stack).split("\n", 2)[1] ?? "";
  return /\b(ext|node|file):/.test(caller) && !caller.includes(SCRIPT_NAME);
}

function hideFromScript(name: string): void {
  const value = Reflect.get(globalThis, name);
  const get = (): unknown => isCalledByModule(get) ? value : undefined;
  Object.defineProperty(globalThis, name, { get, set: (own) => define(name, own), configurable: true });
}

export function installGlobals(members: Record<string, unknown>): void {
  for (const name of REMOVED) Reflect.deleteProperty(globalThis, name);
  KEPT_FOR_MODULES.forEach(hideFromScript);
  for (const [name, value] of Object.entries(members)) define(name, value);
}

/** Calls `onRace` whenever the script itself calls `Promise.race` or `Promise.any`. */
export function watchRaces(onRace: () => void): void {
  for (const name of ["race", "any"] as const) {
    const original = Promise[name];
    Promise[name] = function watched(this: PromiseConstructor, values: Iterable<unknown>) {
      if (!isCalledByModule(watched)) onRace();
      return Reflect.apply(original, this, [values]);
    };
  }
}
