import { type Json, session } from "../core/bridge.ts";
import { CallError } from "../core/errors.ts";
import { isPlanned } from "../core/planned.ts";
import { waitFor } from "../core/wait.ts";
import { stopAfter } from "../device/recorders.ts";
import { type ReadOptions, readText, socketCall } from "../device/socket.ts";
import { installedApps } from "./launch.ts";

export interface FridaProcess {
  pid: number;
  name: string;
}

const ATTACH_MS = 30_000;
const LOAD_MS = 5000;
const NAMES_SHOWN = 40;

/** Frida on the device. It attaches to one process at a time, and stays attached after the run. */
export class Frida {
  readonly #deviceId: string;

  constructor(deviceId: string) {
    this.#deviceId = deviceId;
  }

  /**
   * List the running processes that Frida can attach to.
   * @operation WS /v1/instances/{instanceId}/frida/processes
   * @example
   * const device = await corellium.instances.find("android-lab");
   * return await (await device.agent()).frida.processes();
   */
  async processes(): Promise<FridaProcess[]> {
    const listing = await this.#call("processes");
    return isPlanned(listing) ? listing : listing.processes;
  }

  /**
   * Attach Frida to a running process, by its pid, its name or its app's bundle id.
   * @operation WS /v1/instances/{instanceId}/frida/attach
   * @example
   * const device = await corellium.instances.find("android-lab");
   * const agent = await device.agent();
   * await agent.runApp("com.example.app");
   * return await agent.frida.attach("com.example.app");
   */
  async attach(target: number | string | FridaProcess): Promise<FridaProcess> {
    const { pid, name } = await this.#find(String(typeof target === "object" ? target?.pid : target));
    await this.#call("attach", { pid, name });
    await waitFor({
      goal: `Frida to attach to ${name}`,
      timeoutMs: ATTACH_MS,
      read: () => this.#call("processes"),
      isDone: ({ attached }) => attached === name,
      describe: ({ attached }) => `attached to ${attached ?? "nothing"}`,
    });
    return { pid, name };
  }

  /**
   * Load a Frida script into the attached process, in place of the one before.
   * Give its JavaScript source, or `{path}` for a script on the device. Its errors show in `read()`.
   * @operation WS /v1/instances/{instanceId}/frida/load
   * @example
   * const device = await corellium.instances.find("android-lab");
   * const { frida } = await device.agent();
   * await frida.attach("system_server");
   * await frida.load(`console.log("loaded");`);
   * return await frida.read({ until: "loaded" });
   */
  async load(script: string | { path: string }): Promise<void> {
    await this.#call("load", typeof script === "string" ? { source: script } : script);
  }

  /**
   * Give what the Frida script has printed with `console.log` and `send` since the last read.
   * @operation WS /v1/instances/{instanceId}/frida/read
   * @operation WS /v1/instances/{instanceId}/frida/open
   * @example
   * const device = await corellium.instances.find("android-lab");
   * const { frida } = await device.agent();
   * await frida.attach("system_server");
   * await frida.load(`send("ready");`);
   * return await frida.read({ until: "ready" });
   */
  async read(options?: ReadOptions): Promise<string> {
    if (session.dryRun) return await this.#call("open");
    try {
      return await this.#read(options);
    } catch (error) {
      // Not open: the script was loaded by an earlier run.
      if (!(error instanceof CallError && error.kind === "invalid" && error.operation)) throw error;
      await this.#call("open");
      return await this.#read(options);
    }
  }

  /**
   * Detach Frida from its process, which removes the hooks.
   * @operation WS /v1/instances/{instanceId}/frida/detach
   * @example
   * const device = await corellium.instances.find("android-lab");
   * const { frida } = await device.agent();
   * await frida.attach("system_server");
   * return await frida.detach();
   */
  async detach(): Promise<void> {
    await this.#call("detach");
  }

  /**
   * Hook a running process with a Frida script while `action` runs, and give the script's output.
   * Attaches, loads, runs `action`, reads, and detaches even if something fails.
   * @operation WS /v1/instances/{instanceId}/frida/load
   * @operation WS /v1/instances/{instanceId}/frida/attach
   * @example
   * const device = await corellium.instances.find("android-lab");
   * const agent = await device.agent();
   * await agent.runApp("com.example.app");
   * const script = `Interceptor.attach(Module.getGlobalExportByName("open"), {
   *   onEnter(args) { console.log("opened " + args[0].readUtf8String()); },
   * });`;
   * return await agent.frida.run("com.example.app", script, () => device.tap(200, 400), { until: "opened" });
   */
  async run(
    target: number | string | FridaProcess,
    script: string | { path: string },
    action?: (() => unknown) | ReadOptions,
    options?: ReadOptions,
  ): Promise<string> {
    await this.attach(target);
    return await stopAfter(async () => {
      await this.load(script);
      if (typeof action !== "function") return await this.#read(action ?? options);
      // Frida does not acknowledge a load. Its prompt falling silent is the nearest sign.
      const loading = await this.#read({ timeoutMs: LOAD_MS });
      await action();
      return await this.#read(options, loading);
    }, () => this.detach());
  }

  async #find(wanted: string): Promise<FridaProcess> {
    const processes = await this.processes();
    const direct = matching(processes, wanted);
    if (direct.length > 0) return only(direct, wanted, processes);
    // An app's process is often listed under the app's name.
    const app = (await installedApps(this.#deviceId)).find(({ bundleID }) => bundleID === wanted);
    return only(app ? matching(processes, app.name) : [], wanted, processes);
  }

  #read(options?: ReadOptions, earlier?: string): Promise<string> {
    return readText((waitMs) => this.#call("read", { waitMs }), options, earlier);
  }

  #call(operation: string, body?: object): Promise<Json> {
    return socketCall(this.#deviceId, `frida/${operation}`, body);
  }
}

function matching(processes: FridaProcess[], wanted: string): FridaProcess[] {
  const exact = processes.filter(({ pid, name }) => name === wanted || String(pid) === wanted);
  return exact.length > 0
    ? exact
    : processes.filter(({ name }) => name.toLowerCase() === wanted.toLowerCase());
}

function only(matches: FridaProcess[], wanted: string, processes: FridaProcess[]): FridaProcess {
  if (matches.length === 1) return matches[0];
  if (matches.length > 1) {
    const pids = matches.map(({ pid }) => pid).join(", ");
    throw new CallError(`Several processes are named ${wanted}. Give one of their pids: ${pids}.`);
  }
  const newest = processes.toSorted((one, other) => other.pid - one.pid).slice(0, NAMES_SHOWN);
  throw new CallError(
    `No process is ${wanted}. Start the app with runApp(), or give one of these names, since a process ` +
      `is not always named by its bundle id: ${newest.map(({ name }) => name).join(", ")}.`,
  );
}
