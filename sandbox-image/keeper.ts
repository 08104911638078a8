// The first process of a relayed sandbox, which ends when this does. Its output is the container's log, so it
// learns nothing of a run but its status. See docs/protocol.md.

const NO_RELAY_CAME = 70;
const KILLED = 137;
const TERMINATED = 143;

const [path, waitSeconds] = Deno.args;

// A first process ignores the signals that it has no handler for.
Deno.addSignalListener("SIGTERM", () => Deno.exit(TERMINATED));
const patience = setTimeout(() => {
  console.error(`No relay came within ${waitSeconds} s.`);
  Deno.exit(NO_RELAY_CAME);
}, Number(waitSeconds) * 1000);

const listener = Deno.listen({ transport: "unix", path });
const relay = await listener.accept();
listener.close();
clearTimeout(patience);

const status = Uint8Array.of(KILLED);
await relay.read(status).catch(() => null);
Deno.exit(status[0]);
