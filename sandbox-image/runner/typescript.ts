// Type stripping, by the parser built into Deno.

import { ScriptSyntaxError } from "./errors.ts";

export interface JavaScript {
  code: string;
  /** The submitted line that a line of `code` came from. Both count from 1. */
  submittedLine(line: number): number;
}

const { getBuiltinModule } = process;
const SOURCE_MAP_MARK = "\n//# sourceMappingURL=data:application/json;base64,";
const BASE64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

export const unmoved = (code: string): JavaScript => ({ code, submittedLine: (line) => line });

function decodeSegment(segment: string): number[] {
  const fields: number[] = [];
  let value = 0, shift = 0;
  for (const digit of [...segment].map((character) => BASE64.indexOf(character))) {
    value += (digit & 31) << shift;
    shift += 5;
    if (digit & 32) continue;
    fields.push(value & 1 ? -(value >> 1) : value >> 1);
    value = shift = 0;
  }
  return fields;
}

/** For each generated line of a source map, the source line of its first segment. */
function sourceLines(mappings: string): number[] {
  let line = 1;
  return mappings.split(";").map((group) =>
    group.split(",").map((segment) => line += decodeSegment(segment)[2] ?? 0)[0]
  );
}

/** For enums and parameter properties, which need code written for them. Only this mode locates its errors. */
function transform(source: string): JavaScript {
  const options = { mode: "transform", sourceMap: true } as const;
  let output: string;
  try {
    output = getBuiltinModule("node:module").stripTypeScriptTypes(source, options);
  } catch (error) {
    const { message } = error as Error;
    const line = message.match(/stripTypeScriptTypes\.ts:(\d+)/)?.[1];
    throw new ScriptSyntaxError(
      message.split("\n")[0].replace(/^SyntaxError: /, ""),
      Number(line) || undefined,
    );
  }
  const mark = output.lastIndexOf(SOURCE_MAP_MARK);
  const lines = sourceLines(JSON.parse(atob(output.slice(mark + SOURCE_MAP_MARK.length))).mappings);
  return { code: output.slice(0, mark), submittedLine: (line) => lines[line - 1] ?? line };
}

export function stripTypes(source: string): JavaScript {
  try {
    return unmoved(getBuiltinModule("node:module").stripTypeScriptTypes(source));
  } catch {
    return transform(source);
  }
}
