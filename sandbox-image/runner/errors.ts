// Says why a script failed: the cause, the line as submitted, the way forward.

import { CallError } from "../client/core/errors.ts";
import { callSiteOf } from "../client/core/expose.ts";
import { render } from "./serialize.ts";
import { withoutProse } from "./statements.ts";

export const SCRIPT_NAME = "corellium-script";

const SCRIPT_FRAME = new RegExp(`^ +at .*?${SCRIPT_NAME}(?:, <anonymous>)?:(\\d+):\\d+`, "m");
const TEXT_BEFORE_FENCE = /^(?!```)[^]*\n```\w+[ \t]*\r?\n/;
const MAX_MESSAGE_CHARS = 4000;
const MAX_QUOTED_CHARS = 160;

const NO_MODULES =
  "A script has no modules or packages. `corellium`, `artifacts`, `sleep` and `console` are " +
  "globals, so remove the import.";
const HINTS: [RegExp, string][] = [
  [
    /import statement|import\.meta|\b(require|module|exports) is not|dynamically imported|Import "/,
    NO_MODULES,
  ],
  [
    /\b(fetch|WebSocket|XMLHttpRequest|axios) is not/,
    "A script has no network. Call Corellium with corellium.get(path) or corellium.request({...}), and fetch " +
    "a URL with artifacts.open(url).",
  ],
  [
    /\bfs is not defined|of undefined.*\n.*\b(process|Deno)\./,
    "A script has no environment or files of its own. The host adds the token; use `artifacts` for files.",
  ],
  [/no space left on device/i, "That is the scratch limit, CORELLIUM_MAX_SCRATCH_BYTES."],
  [/await is only valid/, "Mark the function that holds this `await` as `async`."],
  [/^SyntaxError(?!.*JSON)/, "Fix the syntax and send the script again."],
  [/^ReferenceError/, "The globals are `corellium`, `artifacts`, `sleep` and `console`."],
  [
    /^TypeError: (Cannot read prop|.* is not (a function|iterable))/,
    "Check for a missing `await`, or return the value to see its shape.",
  ],
];

export class ScriptSyntaxError extends SyntaxError {
  constructor(message: string, readonly line: number | undefined) {
    super(message);
  }
}

const clip = (text: string, limit: number) => text.length > limit ? `${text.slice(0, limit)}…` : text;

function causeOf(error: unknown): string {
  if (!(error instanceof Error)) return `The script threw ${render(error)}`;
  if (error instanceof CallError) {
    const { operation, message } = error;
    return operation && !message.includes(operation) ? `${operation}: ${message}` : message;
  }
  const inner = error instanceof AggregateError ? error.errors[0] : error.cause;
  return `${error.name}: ${error.message}${inner instanceof Error ? ` (caused by: ${inner.message})` : ""}`;
}

function lineOf(error: unknown, submittedLine: (line: number) => number): number | undefined {
  if (error instanceof ScriptSyntaxError) return error.line;
  if (!(error instanceof Error)) return undefined;
  // A failed call's own stack shows where it was awaited, which for `Promise.all` is not where it was made.
  const stacks = [error.stack, callSiteOf(error)];
  const frame = SCRIPT_FRAME.exec((error instanceof CallError ? stacks.reverse() : stacks).join("\n"));
  return frame ? submittedLine(Number(frame[1])) : undefined;
}

function hasTextBeforeFence(code: string): boolean {
  return TEXT_BEFORE_FENCE.test(code.trimStart()) && withoutProse(code).includes("\n```");
}

function hintFor(error: unknown, code: string, account: string): string | undefined {
  if (error instanceof CallError) return undefined;
  // What stands before a fence may be code too, so it is never dropped on a guess.
  if (error instanceof ScriptSyntaxError && hasTextBeforeFence(code)) {
    return "Send the script alone, without the text before its code fence.";
  }
  return HINTS.find(([pattern]) => pattern.test(account))?.[1];
}

export function explain(error: unknown, code: string, submittedLine: (line: number) => number): string {
  const cause = clip(causeOf(error), MAX_MESSAGE_CHARS);
  const lines = code.trimEnd().split(/\r\n|[\n\r\u2028\u2029]/);
  const line = Math.min(lineOf(error, submittedLine) ?? 0, lines.length);
  const quoted = line > 0 ? clip(lines[line - 1].trim(), MAX_QUOTED_CHARS) : "";
  const hint = hintFor(error, code, `${cause}\n${withoutProse(quoted)}`);
  return [cause, line > 0 && `At line ${line}: ${quoted}`, hint].filter(Boolean).join("\n").toWellFormed();
}
