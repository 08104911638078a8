// Runs scripts against a stand-in for the bridge, so that the real one finds the code on its path compiled.

import { answer, session } from "../client/core/bridge.ts";
import { decodeMessage, encodeMessage } from "./messages.ts";
import type { Run } from "./run.ts";
import { concat } from "./socket.ts";

// V8 compiles a regular expression to machine code on its second use.
const SCRIPTS = [
  "async () => 1",
  `const read = (id) => corellium.instance(id).get(); // A helper.
  async () => {
    const [device] = await Promise.all([read('a'), corellium.get(\`/v1/\${"projects"}\`, { a: /b/.source })]);
    console.log("name", device);
    return { device, list: [1] };
  };`,
  'async (): Promise<object> => corellium.get<object>("/")',
  "return 1",
];

export async function rehearse(run: Run): Promise<void> {
  const reply = new TextEncoder().encode('{"name":"a"}');
  session.send = (header, payload) => {
    const [{ id }] = decodeMessage<{ id?: number }>(concat(encodeMessage(header, payload)));
    if (id !== undefined) queueMicrotask(() => answer({ id, type: "json" }, reply));
  };
  for (const script of SCRIPTS) {
    session.open({});
    await run.execute(script);
  }
}
