// In a dry run, a write's result is a placeholder. A script may pass it around, but reading it ends the run.

const placeholders = new WeakSet<object>();

export function isPlanned(value: unknown): boolean {
  return placeholders.has(value as object);
}

export function placeholder(stop: () => void): object {
  const halt = (): never => {
    stop();
    throw new Error("This dry run needs the result of a write that was only planned.");
  };
  // `await` asks every value for `then`.
  const value = new Proxy({}, {
    get: (_, key) => key === "then" ? undefined : halt(),
    has: halt,
    ownKeys: halt,
  });
  placeholders.add(value);
  return value;
}
