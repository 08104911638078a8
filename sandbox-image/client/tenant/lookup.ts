// Finds things by the names that people know them by.

import { request } from "../core/bridge.ts";
import { CallError, unlessTooLarge } from "../core/errors.ts";
import { idOf, type Ref } from "../core/paths.ts";
import { closest } from "../core/suggest.ts";

interface Named {
  id: string;
  name?: string;
}

/** A list that the API can filter by `name`. */
interface Listing {
  noun: string;
  path: string;
  /** A query that leaves little but ids and names in the whole list. */
  brief?: object;
  /** One item by its id, for when even the brief list is too large. */
  byId?(id: string): Promise<Named | undefined>;
}

const PROJECTS: Listing = { noun: "project", path: "/v1/projects" };
const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;
const MAX_LISTED = 20;

function listed(names: string[]): string {
  const more = names.length > MAX_LISTED ? `, and ${names.length - MAX_LISTED} more` : "";
  return names.slice(0, MAX_LISTED).join(", ") + more;
}

function readList(path: string, query?: object): Promise<Named[]> {
  return request({ method: "GET", path, query });
}

function namedInAnyCase(items: Named[], wanted: string): Named[] {
  return items.filter(({ name }) => name?.toLowerCase() === wanted.toLowerCase());
}

/** The one item with this id or name. Letter case counts only where it tells two apart. */
function pick(items: Named[], wanted: string, noun: string): Named {
  const exact = items.filter(({ id, name }) => id === wanted || name === wanted);
  const found = exact.length > 0 ? exact : namedInAnyCase(items, wanted);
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

/**
 * As `pick` on the whole list, which is read only if the filter finds nothing. The API does not say whether its
 * filter is exact or minds letter case. Either way, if it gives one match it gives all that `pick` would weigh.
 */
export async function lookUp({ noun, path, brief, byId }: Listing, wanted: string): Promise<Named> {
  const filtered = await unlessTooLarge(readList(path, { name: wanted }));
  if (filtered && namedInAnyCase(filtered, wanted).length > 0) return pick(filtered, wanted, noun);
  const all = await unlessTooLarge(readList(path, brief));
  if (all) return pick(all, wanted, noun);
  const found = UUID.test(wanted) ? await byId?.(wanted) : undefined;
  if (found) return found;
  const quoted = JSON.stringify(wanted);
  throw new CallError(
    filtered
      ? `The tenant's name filter found no ${noun} named ${quoted}. There are too many ${noun}s to check for ` +
        "another letter case or a similar name. Give the exact name, or an id."
      : `The tenant's name filter gave too many ${noun}s for ${quoted} to check them. Give an id.`,
  );
}

/** An id as it is, and for a name the id of what `find` gives. */
async function idOrFound(ref: Ref, noun: string, find: (name: string) => Promise<Named>): Promise<string> {
  const wanted = idOf(ref, `a ${noun}`);
  return typeof ref !== "string" || UUID.test(wanted) ? wanted : (await find(wanted)).id;
}

/** For a list that has no filter. */
export function resolveId(ref: Ref, noun: string, listPath: string): Promise<string> {
  return idOrFound(ref, noun, async (name) => pick(await readList(listPath), name, noun));
}

/** With no project given, the tenant's only one. */
export async function resolveProject(project: Ref | undefined): Promise<string> {
  if (project !== undefined) return await idOrFound(project, "project", (name) => lookUp(PROJECTS, name));
  const projects = await unlessTooLarge(readList(PROJECTS.path));
  if (projects?.length === 1) return projects[0].id;
  const names = projects ? listed(projects.map(({ id, name }) => name ?? id)) : "too many to list";
  throw new CallError(`Pass \`project\`, by id or name. There are: ${names || "none"}.`);
}
