import { timeoutOf, type WaitOptions } from "../core/wait.ts";
import { socketCall } from "../device/socket.ts";

export interface ShellResult {
  exitStatus: number;
  output: string;
}

/**
 * Run a shell command on the device.
 * A command that fails does not throw: check `exitStatus`. It is sent once and may take 2 minutes unless
 * `timeoutMs` says otherwise. `cmd` reaches the shell as it is, so quote what you put into it.
 * @operation WS /v1/instances/{instanceId}/agent/shell
 * @example
 * const device = await corellium.instances.find("android-lab");
 * const agent = await device.agent();
 * return await agent.shell("ls /data/data | grep example");
 */
export async function shell(deviceId: string, cmd: string, options?: WaitOptions): Promise<ShellResult> {
  return await socketCall(deviceId, "agent/shell", {
    cmd,
    timeoutMs: Math.ceil(timeoutOf(options, 120_000)),
  });
}

/**
 * Tell whether an iOS device enforces SSL certificate pinning, or switch it.
 * `false` bypasses pinning, so that the network monitor can decrypt a pinned app's traffic.
 * @operation WS /v1/instances/{instanceId}/ssl-pinning/set
 * @operation WS /v1/instances/{instanceId}/ssl-pinning/get
 * @example
 * const device = await corellium.instances.find("iphone-lab");
 * const agent = await device.agent();
 * await agent.sslPinning(false);
 * return { enforced: await agent.sslPinning() };
 */
export async function sslPinning(deviceId: string, enabled?: boolean): Promise<boolean> {
  if (enabled === undefined) return (await socketCall(deviceId, "ssl-pinning/get")).enabled;
  await socketCall(deviceId, "ssl-pinning/set", { enabled });
  return enabled;
}
