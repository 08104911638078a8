// The baseline: the least that an MCP server needs to run a script in a fresh in-process V8 isolate.
// It has no policy, no masking and no audit log. For the benchmark only.

import https from "node:https";
import { json } from "node:stream/consumers";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import ivm from "isolated-vm";

const { TENANT_ORIGIN, TENANT_TOKEN } = process.env;
const options = {
  agent: new https.Agent({ keepAlive: true }),
  headers: { authorization: `Bearer ${TENANT_TOKEN}` },
};
const CLIENT = `globalThis.corellium = {
  get: (path) => $0.apply(undefined, [path], { result: { promise: true, copy: true } }),
};`;

function get(path) {
  return new Promise((resolve, reject) => {
    https.get(`${TENANT_ORIGIN}/api${path}`, options, (reply) => resolve(json(reply))).on("error", reject);
  });
}

async function run(code) {
  const isolate = new ivm.Isolate({ memoryLimit: 128 });
  try {
    const context = await isolate.createContext();
    await context.evalClosure(CLIENT, [new ivm.Reference(get)]);
    const result = await context.eval(`(${code})()`, { promise: true, copy: true });
    return { ok: true, status: "done", result: result ?? null };
  } catch (error) {
    return { ok: false, status: "failed", error: String(error) };
  } finally {
    isolate.dispose();
  }
}

const server = new Server({ name: "isolate-baseline", version: "1" }, { capabilities: { tools: {} } });
server.setRequestHandler(ListToolsRequestSchema, () => ({
  tools: [{ name: "corellium_run", inputSchema: { type: "object", properties: { code: { type: "string" } } } }],
}));
server.setRequestHandler(CallToolRequestSchema, async ({ params }) => ({
  content: [{ type: "text", text: JSON.stringify(await run(params.arguments.code)) }],
}));
await server.connect(new StdioServerTransport());
