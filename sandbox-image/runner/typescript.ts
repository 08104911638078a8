// Type stripping, by the parser built into Deno.

import { ScriptSyntaxError } from "./errors.ts";

export interface JavaScript {
  code: string;
  /** The submitted line that a line of `code` came from. Both count from 1. */
  submittedLine(line: number): number;
}

const { getBuiltinModule } = process;
const SOURCE_MAP_MARK = "\n//# sourceMappingURL=data:application/json;base64,";

export const unmoved = (code: string): JavaScript => ({ code, submittedLine: (line) => line });

/** Where the first mapped text of a line came from. A line that was written for the script maps to nothing. */
function originalLine(code: string, encodedMap: string, line: number): number {
  const map = new (getBuiltinModule("node:module").SourceMap)(JSON.parse(atob(encodedMap)));
  for (const [row, text] of [...code.split("\n", line).entries()].reverse()) {
    for (let column = 0; column < text.length; column++) {
      const entry = map.findEntry(row, column);
      if ("originalLine" in entry) return entry.originalLine + 1;
    }
  }
  return line;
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
  const code = output.slice(0, mark), encodedMap = output.slice(mark + SOURCE_MAP_MARK.length);
  return { code, submittedLine: (line) => originalLine(code, encodedMap, line) };
}

export function stripTypes(source: string): JavaScript {
  try {
    return unmoved(getBuiltinModule("node:module").stripTypeScriptTypes(source));
  } catch {
    return transform(source);
  }
}
