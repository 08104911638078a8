// One run of one script, from its text to its `done` message.

import { abandonCalls, callsInFlight, session } from "../client/core/bridge.ts";
import { allSettled, hasPending } from "../client/core/expose.ts";
import { pause } from "../client/core/wait.ts";
import { artifacts, corellium } from "../client/corellium.ts";
import { compile } from "./compile.ts";
import { createConsole } from "./console.ts";
import { explain } from "./errors.ts";
import { serialize } from "./serialize.ts";
import { withoutProse } from "./statements.ts";

const MAX_LINE_CHARS = 1024 * 1024;
const LOG_LINE_BYTES = 64;
const PREVIEW_CHARS = 2000;
const HEADER_ROOM_BYTES = 1024;
// How long a failed script waits for answers to calls already sent, so that their outcome is on record.
const SETTLE_MS = 5000;
const RACE_POLL_MS = 5;

const encoder = new TextEncoder();
const { setImmediate } = globalThis;
/** Lets every promise that can settle do so, and a rejection that nobody handles be reported. */
const nextTurn = () => new Promise((resolve) => setImmediate(resolve));

/** Only a function that the script wrote is its main one: `return device.destroy` must not call that. */
function isMain(value: unknown, code: string): value is (argument?: object) => unknown {
  if (typeof value !== "function") return false;
  const source = Function.prototype.toString.call(value);
  return !source.startsWith("class") && withoutProse(code).includes(withoutProse(source));
}

export class Run {
  #code = "";
  #submittedLine = (line: number) => line;
  #ended = false;
  #raced = false;
  #firstRace = Promise.withResolvers<void>();
  #sleepers = 0;
  #loggedBytes = 0;

  readonly globals = {
    corellium,
    artifacts,
    console: createConsole((text) => this.#log(text)),
    sleep: (ms: number) => this.#sleep(ms),
  };

  async execute(code: string): Promise<void> {
    this.#code = code;
    this.#ended = false;
    this.#loggedBytes = 0;
    try {
      const script = compile(code);
      this.#submittedLine = script.submittedLine;
      const { run } = script;
      let value = await run();
      if (isMain(value, script.code)) {
        value = await (value.length > 0 ? value(this.#mainArgument()) : value());
      }
      await this.#drain();
      this.#end({}, await this.#encodeResult(value));
    } catch (error) {
      this.fail(error);
    }
  }

  fail(error: unknown, context = ""): void {
    if (this.#ended) return;
    let explanation = "The script threw a value that cannot be read.";
    try {
      explanation = explain(error, this.#code, this.#submittedLine);
    } finally {
      this.#end({ error: context ? `${explanation}\n${context}` : explanation });
    }
  }

  /** A script that races a wait against a timer means to leave the loser behind. */
  noteRace(): void {
    this.#raced = true;
    this.#firstRace.resolve();
  }

  /** Ends a dry run at the point where it needs the result of a write that was not sent. */
  stopPartial(): void {
    this.#end({ partial: true });
  }

  /** Serves `async (corellium) => ...` and `async ({ corellium }) => ...` alike. */
  #mainArgument(): object {
    return new Proxy(corellium, {
      get: (_, key) => Reflect.get(Object.hasOwn(this.globals, key) ? this.globals : corellium, key),
    });
  }

  async #drain(): Promise<void> {
    await nextTurn();
    while (this.#raced ? callsInFlight() > 0 : hasPending()) {
      // Work that the script did not await may yet start a race.
      await (this.#raced ? pause(RACE_POLL_MS) : Promise.race([allSettled(), this.#firstRace.promise]));
      await nextTurn();
    }
    if (this.#sleepers > 0 || hasPending()) {
      this.#log("[warn] The script ended during a sleep() or a wait. What follows that did not run.");
    }
  }

  async #encodeResult(value: unknown): Promise<Uint8Array> {
    const json = serialize(value);
    const bytes = encoder.encode(json);
    if (bytes.length <= session.frameBytes - HEADER_ROOM_BYTES) return bytes;
    return encoder.encode(serialize({
      note: `The result is ${bytes.length} bytes of JSON, too large to return. It is saved as an artifact.`,
      artifact: await artifacts.save("result.json", bytes),
      preview: json.slice(0, PREVIEW_CHARS),
    }));
  }

  #end(outcome: { error?: string; partial?: true }, result: Uint8Array = encoder.encode("null")): void {
    if (this.#ended) return;
    this.#ended = true;
    const send = () => session.send(JSON.stringify({ op: "done", ...outcome }), result);
    const idle = callsInFlight() === 0;
    const answered = abandonCalls();
    if (idle) send();
    else Promise.race([answered, pause(SETTLE_MS)]).then(send);
  }

  #log(text: string): void {
    if (this.#ended) return;
    // JSON may spend six bytes on a character.
    const limit = Math.min(MAX_LINE_CHARS, Math.floor(session.frameBytes / 8));
    const line = text.length > limit ? `${text.slice(0, limit)}… (${text.length} characters in all)` : text;
    // The host keeps this limit too, but a loop that never yields would hold its lines back from it.
    if ((this.#loggedBytes += line.length + LOG_LINE_BYTES) > session.logBytes) {
      const error = new RangeError(
        `The log volume passed its limit (CORELLIUM_MAX_LOG_BYTES=${session.logBytes}). ` +
          "Log less, or keep the data with artifacts.save().",
      );
      this.fail(error);
      throw error;
    }
    session.send(JSON.stringify({ op: "log", text: line.toWellFormed() }));
  }

  async #sleep(ms: number): Promise<void> {
    this.#sleepers++;
    await pause(Number(ms) || 0);
    this.#sleepers--;
  }
}
