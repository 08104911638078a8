// Captures and property lists. The bridge parses them in a limited child process, so a large file is not copied.

import { call, type Json } from "../core/bridge.ts";
import { type ArtifactRef, pathOf } from "./store.ts";

export interface PcapOptions {
  /** A name, which covers its subdomains, or an IP address or network. */
  host?: string;
  port?: number;
  protocol?: "tcp" | "udp";
  /** Keep the HTTP requests whose method, URL or headers hold this text. */
  contains?: string;
  /** Give each HTTP request's headers and the first 2 KiB of its body. */
  headers?: boolean;
  /** Rows in each list: 50 unless given, at most 5000. */
  limit?: number;
  /** Ports that carry DNS besides 53 and 5353. */
  dnsPorts?: number[];
}

export interface PcapRequest {
  method: string;
  host: string | null;
  path: string;
  address: string;
  port: number;
  status: number | null;
  headers?: Record<string, string>;
  body?: string;
}

export interface PcapSummary {
  format: "pcap" | "pcapng";
  packets: number;
  bytes: number;
  start: string | null;
  end: string | null;
  /** Every host name in DNS, TLS and HTTP. */
  names: string[];
  /** Every IP address, the device's own included, busiest first. */
  hosts: { address: string; names: string[]; ports: number[]; packets: number; bytes: number }[];
  dns: { name: string; queries: number; types: string[]; addresses: string[] }[];
  tls: { serverName: string | null; address: string; port: number; handshakes: number }[];
  /** In a network monitor's capture, those on port 443 are HTTPS that it decrypted. */
  http: PcapRequest[];
  /** The lengths of the lists before `limit`. */
  totals: { names: number; hosts: number; dns: number; tls: number; http: number };
  /** False if the file is cut off or damaged. */
  complete: boolean;
  warnings: string[];
}

/** In the logs, a warning reaches the model whatever the script returns. */
export function logWarnings(path: string, warnings: string[]): void {
  for (const warning of warnings) console.warn(`${path.split("/").pop()}: ${warning}`);
}

/**
 * Summarise a pcap or pcapng capture: its hosts, DNS names, TLS server names and HTTP requests.
 * Works on files of any size. A cut-off or damaged file gives what is readable, with `warnings`.
 * @example
 * const device = await corellium.instances.find("iphone-lab");
 * const agent = await device.agent();
 * await device.enableSslsplit();
 * await agent.runApp("com.example.app");
 * await device.disableSslsplit();
 * const { names, http } = await artifacts.pcap(await device.networkMonitorPcap(), { host: "example.com" });
 * return { names, http };
 */
export async function pcap(artifact: ArtifactRef, options?: PcapOptions): Promise<PcapSummary> {
  const path = pathOf(artifact);
  const summary = await call<PcapSummary>({ op: "artifacts.parse", path, format: "pcap", options });
  logWarnings(path, summary.warnings);
  return summary;
}

/**
 * Read a binary or XML property list (plist) as a plain value.
 * Dates are ISO strings. Data is `{$data}` in base64, with `$text` if it is text, or `{$plist}` if it is itself a
 * binary plist. A cut-off or damaged file gives what is readable, with a warning in the logs.
 * @example
 * const device = await corellium.instances.find("iphone-lab");
 * const agent = await device.agent();
 * const app = (await agent.appList()).apps.find((app) => app.bundleID === "com.example.app");
 * const file = await agent.readFile(`${app?.bundleDataPath}/Library/Preferences/com.example.app.plist`);
 * return await artifacts.plist(file);
 */
export async function plist(artifact: ArtifactRef): Promise<Json> {
  const path = pathOf(artifact);
  const { value, warnings } = await call({ op: "artifacts.parse", path, format: "plist" });
  logWarnings(path, warnings);
  return value;
}
