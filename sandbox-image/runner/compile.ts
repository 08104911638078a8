// From the text that a model sent to a function that runs it.

import { SCRIPT_NAME, ScriptSyntaxError } from "./errors.ts";
import { toFunctionBody } from "./forms.ts";
import { outline, withoutProse } from "./statements.ts";
import { type JavaScript, stripTypes, unmoved } from "./typescript.ts";

type Body = () => Promise<unknown>;

export interface Script extends JavaScript {
  run: Body;
}

// `get<Project>(path)` is also valid JavaScript, as two comparisons, so text like it goes to TypeScript first.
const MAY_PASS_TYPES = /[^=\s]\s*>\s*\(/;
const FENCED = /^(\s*)```(?:[\w-]+(?=[ \t]*[\r\n])|[jt]s\b)?([^]*?)(?:```\s*|\n```[^`]*)?$/;
const evaluate = eval;

/** Parses a body without running it. The opening stays on line 1, so that stack traces need no mapping. */
function define(body: string): Body {
  return evaluate(`(() => async function () {${body}\n})\n//# sourceURL=${SCRIPT_NAME}`)();
}

function problemWith(body: string): string | undefined {
  try {
    define(body);
  } catch (error) {
    return (error as Error).message;
  }
}

/** V8 tells scripts no position. It reads from the top, so the shortest start that fails alike ends at the fault. */
function faultyLine(body: string, problem: string): number {
  const lines = body.split("\n");
  let low = 1, high = lines.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (problemWith(`${lines.slice(0, middle).join("\n")}\n@`) === problem) high = middle;
    else low = middle + 1;
  }
  return low;
}

function build(javascript: JavaScript): Script {
  let confirmed: [string, Body] | undefined;
  const body = toFunctionBody(javascript.code, (candidate) => {
    try {
      confirmed = [candidate, define(candidate)];
      return true;
    } catch {
      return false;
    }
  });
  try {
    return { ...javascript, run: confirmed?.[0] === body ? confirmed[1] : define(body) };
  } catch (error) {
    const { message } = error as Error;
    throw new ScriptSyntaxError(message, javascript.submittedLine(faultyLine(body, message)));
  }
}

/** An unnamed `function` is no statement, so TypeScript's parser needs it in brackets. */
function bracketUnnamedFunction(source: string): string {
  const last = outline(source).statements.at(-1) ?? [];
  if (!/^(async )?function \(/.test(last.map((token) => token.text).join(" "))) return source;
  const start = last[0].start, end = last[last.length - 1].end;
  return `${source.slice(0, start)};(${source.slice(start, end)})${source.slice(end)}`;
}

export function compile(submitted: string): Script {
  const source = submitted.replace(FENCED, "$1$2").replace(/^#!.*/, "");
  if (!source.includes("<") || !MAY_PASS_TYPES.test(withoutProse(source))) {
    try {
      return build(unmoved(source));
    } catch {
      // It may be TypeScript. If not, that parser gives the fault's line.
    }
  }
  let javascript: JavaScript;
  try {
    javascript = stripTypes(bracketUnnamedFunction(source));
  } catch (error) {
    try {
      return build(unmoved(source));
    } catch {
      throw error;
    }
  }
  return build(javascript);
}
