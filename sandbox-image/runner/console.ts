// The script's `console`: each call becomes one log line.

import { render } from "./serialize.ts";

function format([first, ...rest]: unknown[]): string {
  const head = typeof first !== "string" || rest.length === 0 ? render(first) : first.replace(
    /%[sdifoOjc%]/g,
    (mark) => {
      if (mark === "%%") return "%";
      if (rest.length === 0) return mark;
      const value = rest.shift();
      return mark === "%c" ? "" : render(value);
    },
  );
  return [head, ...rest.map(render)].join(" ");
}

export function createConsole(log: (text: string) => void): object {
  const writer = (prefix: string) => (...values: unknown[]) =>
    log(values.length ? prefix + format(values) : "");
  const write = writer("");
  const writeFirst = (value: unknown) => write(value);
  const ignore = () => {};
  const counts = new Map<string, number>();
  const timers = new Map<string, number>();
  const elapsed = (label = "default") => write(`${label}: ${Date.now() - (timers.get(label) ?? NaN)} ms`);
  return {
    log: write,
    info: write,
    debug: write,
    trace: write,
    group: write,
    groupCollapsed: write,
    warn: writer("[warn] "),
    error: writer("[error] "),
    dir: writeFirst,
    table: writeFirst,
    groupEnd: ignore,
    clear: ignore,
    assert: (holds: unknown, ...values: unknown[]) =>
      holds ? undefined : write("Assertion failed:", ...values),
    count: (label = "default") =>
      write(`${label}:`, counts.set(label, (counts.get(label) ?? 0) + 1).get(label)),
    countReset: (label = "default") => void counts.delete(label),
    time: (label = "default") => void timers.set(label, Date.now()),
    timeLog: elapsed,
    timeEnd: elapsed,
  };
}
