import { contentOf, fileOf, type FileSource } from "../artifacts/uploads.ts";
import { type Json, request } from "../core/bridge.ts";
import { agentPath, fieldOf, textOf } from "../core/paths.ts";
import type { WaitOptions } from "../core/wait.ts";
import { change } from "../device/state.ts";
import * as http from "../tenant/requests.ts";
import { untilReady } from "./launch.ts";

/**
 * Wait until the agent answers, as after a reboot or a restore.
 * @operation GET /v1/instances/{instanceId}/agent/v1/app/ready
 * @example
 * const device = await corellium.instances.find("iphone-lab");
 * const agent = await device.agent();
 * await device.reboot();
 * return await agent.ready();
 */
export async function ready(id: string, options?: WaitOptions): Promise<{ ready: true }> {
  await untilReady(id, options);
  return { ready: true };
}

/**
 * List the configuration profiles on an iOS device.
 * @operation GET /v1/instances/{instanceId}/agent/v1/profile/profiles
 * @example
 * const agent = await (await corellium.instances.find("iphone-lab")).agent();
 * return (await agent.profiles()).profiles;
 */
export function profiles(id: string): Promise<{ profiles: string[] }> {
  return http.get(`${agentPath(id)}/profile/profiles`);
}

/**
 * Install a configuration profile on an iOS device, from its XML or from a file.
 * @operation POST /v1/instances/{instanceId}/agent/v1/profile/install
 * @destructive
 * @example
 * const agent = await (await corellium.instances.find("iphone-lab")).agent();
 * await agent.installProfile(`<?xml version="1.0"?><plist version="1.0"><dict>
 *   <key>PayloadIdentifier</key><string>com.example.proxy</string></dict></plist>`);
 * return (await agent.profiles()).profiles;
 */
export async function installProfile(id: string, profile: FileSource): Promise<void> {
  const isXml = typeof profile === "string" && profile.trimStart().startsWith("<");
  const { source, payload } = await (isXml ? contentOf(profile) : fileOf(profile));
  await request({ method: "POST", path: `${agentPath(id)}/profile/install`, upload: { source } }, payload);
}

/**
 * Get an Android device's network address, as `value`.
 * @operation GET /v1/instances/{instanceId}/agent/v1/system/network
 * @example
 * const agent = await (await corellium.instances.find("android-lab")).agent();
 * return await agent.networkInfo();
 */
export function networkInfo(id: string): Promise<Json> {
  return http.get(`${agentPath(id)}/system/network`);
}

/**
 * Read an Android system property, as `value`.
 * @operation POST /v1/instances/{instanceId}/agent/v1/system/getprop
 * @example
 * const agent = await (await corellium.instances.find("android-lab")).agent();
 * return (await agent.getProp("ro.build.version.release")).value;
 */
export function getProp(id: string, name: string): Promise<{ value: string }> {
  const property = textOf(fieldOf(name, "property"), "a property's name");
  return http.post(`${agentPath(id)}/system/getprop`, { property });
}

/**
 * Lock the screen of an iOS device.
 * @operation POST /v1/instances/{instanceId}/agent/v1/system/lock
 * @example
 * const agent = await (await corellium.instances.find("iphone-lab")).agent();
 * await agent.lock();
 * return "locked";
 */
export function lock(id: string): Promise<null> {
  return http.post(`${agentPath(id)}/system/lock`);
}

/**
 * Unlock the screen of an iOS device.
 * @operation POST /v1/instances/{instanceId}/agent/v1/system/unlock
 * @example
 * const agent = await (await corellium.instances.find("iphone-lab")).agent();
 * await agent.unlock();
 * return "unlocked";
 */
export function unlock(id: string): Promise<null> {
  return http.post(`${agentPath(id)}/system/unlock`);
}

/**
 * Ask the OS to shut down, without waiting for it.
 * @operation POST /v1/instances/{instanceId}/agent/v1/system/shutdown
 * @example
 * const device = await corellium.instances.find("android-lab");
 * await (await device.agent()).shutdown();
 * return (await device.waitForState("off")).state;
 */
export async function shutdown(id: string): Promise<void> {
  await change(id, "POST", "/agent/v1/system/shutdown");
}
