import type { Json } from "../core/bridge.ts";
import { idOf, projectPath, type Ref } from "../core/paths.ts";
import type { Instance } from "../device/state.ts";
import { resolveProject } from "./lookup.ts";
import * as http from "./requests.ts";

export interface Project {
  id: string;
  name: string;
  quotas: { cores: number; instances: number; ram: number };
  quotasUsed: { cores: number; instances: number; ram: number };
  [field: string]: Json;
}

async function pathOf(project: Ref): Promise<string> {
  // Unlike elsewhere, leaving the project out here is a mistake.
  idOf(project, "a project");
  return projectPath(await resolveProject(project));
}

/**
 * List the projects, with their quotas and usage.
 * @operation GET /v1/projects
 * @example
 * const projects = await corellium.projects.list();
 * return projects.map((p) => ({ id: p.id, name: p.name, freeCores: p.quotas.cores - p.quotasUsed.cores }));
 */
export function list(): Promise<Project[]> {
  return http.get("/v1/projects");
}

/**
 * Get one project by its id or name.
 * @operation GET /v1/projects/{projectId}
 * @example
 * return (await corellium.projects.get("Research")).quotas;
 */
export async function get(project: Ref): Promise<Project> {
  return await http.get(await pathOf(project));
}

/**
 * List the devices in one project, given its id or name.
 * @operation GET /v1/projects/{projectId}/instances
 * @example
 * return (await corellium.projects.instances("Research")).map((device) => device.name);
 */
export async function instances(project: Ref): Promise<Instance[]> {
  return await http.get(`${await pathOf(project)}/instances`);
}
