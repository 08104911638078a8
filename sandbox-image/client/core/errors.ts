/** A call that failed, at the tenant or before it got there. */
export class CallError extends Error {
  override name = "CallError";
  /** `tenant`, `unreachable`, `refused`, `limit`, `invalid`, or `state` for a wait that cannot succeed. */
  readonly kind: string;
  /** The tenant's HTTP status, or 0 if it gave none. */
  readonly status: number;
  readonly operation: string | null;
  readonly body: unknown;

  constructor(message: string, details: Partial<Omit<CallError, keyof Error>> = {}) {
    super(message);
    this.kind = details.kind ?? "invalid";
    this.status = details.status ?? 0;
    this.operation = details.operation ?? null;
    this.body = details.body ?? null;
  }
}

/** Whether the tenant answered with one of these statuses. */
export function hasStatus(error: unknown, ...statuses: number[]): boolean {
  return error instanceof CallError && error.kind === "tenant" && statuses.includes(error.status);
}

/** Null in place of a reply that is too large to be handed to a script. */
export async function unlessTooLarge<T>(reply: Promise<T>): Promise<T | null> {
  try {
    return await reply;
  } catch (error) {
    // Every limit has this kind, and names its setting.
    if (error instanceof CallError && error.kind === "limit" && error.message.includes("MAX_JSON_BYTES")) {
      return null;
    }
    throw error;
  }
}
