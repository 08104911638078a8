// Finds things by the names that people know them by.

import { type Json, request } from "../core/bridge.ts";
import { CallError } from "../core/errors.ts";
import { idOf, type Ref } from "../core/paths.ts";
import { closest } from "../core/suggest.ts";

interface Named {
  id: string;
  name?: string;
}

const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;
const MAX_LISTED = 20;

function listed(names: string[]): string {
  const more = names.length > MAX_LISTED ? `, and ${names.length - MAX_LISTED} more` : "";
  return names.slice(0, MAX_LISTED).join(", ") + more;
}

/** The one item with this id or name. Letter case counts only where it tells two apart. */
export function pick<T extends Named>(items: T[], wanted: string, noun: string): T {
  const exact = items.filter(({ id, name }) => id === wanted || name === wanted);
  const found = exact.length > 0
    ? exact
    : items.filter(({ name }) => name?.toLowerCase() === wanted.toLowerCase());
  if (found.length === 1) return found[0];
  const quoted = JSON.stringify(wanted);
  if (found.length > 1) {
    const ids = listed(found.map(({ id }) => id));
    throw new CallError(`${found.length} ${noun}s are named ${quoted}. Use an id: ${ids}.`);
  }
  const names = items.map(({ id, name }) => name ?? id);
  const [nearest] = closest(wanted, names);
  const advice = nearest
    ? `Did you mean ${JSON.stringify(nearest)}?`
    : `There are: ${listed(names) || "none"}.`;
  throw new CallError(`No ${noun} is named ${quoted}. ${advice}`);
}

/** An id as it is. A name is looked up in the list at `listPath`. */
export async function resolveId(ref: Ref, noun: string, listPath: string): Promise<string> {
  const wanted = idOf(ref, `a ${noun}`);
  if (typeof ref !== "string" || UUID.test(wanted)) return wanted;
  return pick(await request<Named[]>({ method: "GET", path: listPath }), wanted, noun).id;
}

/** With no project given, the tenant's only one. */
export async function resolveProject(project: Ref | undefined): Promise<string> {
  if (project !== undefined) return await resolveId(project, "project", "/v1/projects");
  const projects: Json[] = await request({ method: "GET", path: "/v1/projects" });
  if (projects.length === 1) return projects[0].id;
  throw new CallError(
    `Pass \`project\`, by id or name. There are: ${listed(projects.map((p) => p.name)) || "none"}.`,
  );
}
