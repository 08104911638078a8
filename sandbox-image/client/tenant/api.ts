// `corellium.api.<tag>.<name>(params)`. The host knows the catalog, and turns a member into a request.

import { call, type Json, session } from "../core/bridge.ts";
import { CallError } from "../core/errors.ts";
import { expose } from "../core/expose.ts";
import { describeValue } from "../core/paths.ts";
import { closest } from "../core/suggest.ts";
import { splitBody } from "./requests.ts";

type Operations = Record<string, (params?: Record<string, unknown>) => Promise<Json>>;
export type CorelliumApi = Record<string, Operations>;

async function callMember(member: string, params: Record<string, unknown> = {}): Promise<Json> {
  if (typeof params !== "object" || Array.isArray(params) || params instanceof Promise) {
    throw new CallError(
      `corellium.api.${member} takes one object of parameters by name, such as {instanceId}, ` +
        `not ${describeValue(params)}.`,
    );
  }
  const { body, file, ...others } = params ?? {};
  const [{ upload }, payload] = await splitBody(file ?? body);
  if (!upload) return await call({ op: "api", member, params });
  return await call({ op: "api", member, params: file ? { ...others, body } : others, upload }, payload);
}

/** Points to another tag that has this very name, when this one has nothing like it. */
function elsewhere(name: string, names: string[]): string | undefined {
  const tags = Object.keys(session.api).filter((tag) => session.api[tag].includes(name));
  if (tags.length !== 1 || closest(name, names).length > 0) return undefined;
  return `Did you mean corellium.api.${tags[0]}.${name}?`;
}

/** The value is there for whoever asks, but is neither listed nor suggested. */
function addUnlisted(target: object, name: string, value: unknown): void {
  if (!Object.hasOwn(target, name)) Object.defineProperty(target, name, { value, configurable: true });
}

export function buildApi(): CorelliumApi {
  const api: CorelliumApi = {}, tags = new Map<string, Operations>();
  const operationsOf = (tag: string): Operations => {
    if (!tags.has(tag)) tags.set(tag, {});
    return tags.get(tag)!;
  };
  for (const [tag, names] of Object.entries(session.api)) {
    for (const name of names) operationsOf(tag)[name] = callMember.bind(null, `${tag}.${name}`);
  }
  for (const alias of new TextDecoder().decode(session.aliases).match(/\S+/g) ?? []) {
    const [tag, name] = alias.split(".");
    addUnlisted(operationsOf(tag), name, callMember.bind(null, alias));
  }
  for (const [tag, operations] of tags) {
    const exposed = expose(
      `corellium.api.${tag}`,
      operations,
      (name) => elsewhere(name, Object.keys(operations)),
    );
    if (Object.hasOwn(session.api, tag)) api[tag] = exposed;
    else addUnlisted(api, tag, exposed);
  }
  return expose("corellium.api", api);
}
