// Connects to the bridge, warms up, and runs the one script that it is sent.

import { type Answer, answer, session } from "./client/core/bridge.ts";
import { installExactJson } from "./client/core/exact-json.ts";
import { installGlobals, watchRaces } from "./runner/globals.ts";
import { decodeMessage, encodeMessage } from "./runner/messages.ts";
import { Run } from "./runner/run.ts";
import { Closed, Socket } from "./runner/socket.ts";
import { rehearse } from "./runner/warm-up.ts";

interface RunMessage {
  op: "run";
  code: string;
  dryRun: boolean;
  shared?: boolean;
  api: Record<string, string[]>;
  maxFrameBytes?: number;
  maxLogBytes?: number;
}

const scope = globalThis as unknown as Worker;
const tellMain: (bytesOrFault: Uint8Array | string | null) => void = scope.postMessage.bind(scope);

function catchStrays(run: Run): void {
  addEventListener("unhandledrejection", (event) => {
    event.preventDefault();
    run.fail(event.reason, "Nothing awaited this promise. Add `await`, or a `.catch()`.");
  });
  addEventListener("error", (event) => {
    event.preventDefault();
    run.fail(
      event.error,
      "This was thrown in a timer or callback. Use `await sleep(ms)`, or catch it there.",
    );
  });
}

async function serve(socketPath: string, scratch: string, relayed: boolean): Promise<void> {
  const socket = await Socket.open(socketPath, relayed ? tellMain : undefined);
  const run = new Run();
  installGlobals(run.globals);
  installExactJson();
  watchRaces(() => run.noteRace());
  await rehearse(run);
  Object.assign(session, {
    scratch,
    send: (header: string, payload?: Uint8Array) => socket.send(encodeMessage(header, payload)),
    stopPartial: () => run.stopPartial(),
    fail: (error: Error) => run.fail(error),
  });
  catchStrays(run);
  session.send(JSON.stringify({ op: "ready" }));

  const [{ code, dryRun, shared, api, maxFrameBytes, maxLogBytes }, aliases] = decodeMessage<RunMessage>(
    await socket.receive(),
  );
  session.open({ dryRun, shared, api, aliases, frameBytes: maxFrameBytes, logBytes: maxLogBytes });
  run.execute(code);
  while (true) answer(...decodeMessage<Answer>(await socket.receive()));
}

scope.onmessage = ({ data }) => {
  scope.onmessage = null;
  serve(data.socketPath, data.scratch, data.relayed).catch((error) => {
    tellMain(error instanceof Closed ? null : String(error));
  });
};
