// The lifeline. The script runs on another thread, so this one sees the host go even while the script spins.

const relayed = Deno.args[0] === "--relayed";
const [socketPath, scratch] = Deno.args.slice(relayed ? 1 : 0);
if (!socketPath || !scratch) {
  console.error("Usage: main.ts [--relayed] SOCKET SCRATCH");
  Deno.exit(2);
}

function exit(fault: string | null): never {
  if (fault) console.error(`The runner failed: ${fault}`);
  Deno.exit(fault ? 1 : 0);
}

// gVisor's own sockets may take part of even a small write, which a spinning script would never finish. So
// what a relayed worker sends is written by this thread, on the lifeline.
const backlog: Uint8Array<ArrayBuffer>[] = [];

async function flush(): Promise<void> {
  while (backlog.length > 0) {
    const written = await lifeline.write(backlog[0]);
    if (written < backlog[0].length) backlog[0] = backlog[0].subarray(written);
    else backlog.shift();
  }
}

const worker = new Worker(import.meta.resolve("./worker.ts"), { type: "module" });
worker.onerror = (event) => exit(event.message);
worker.onmessage = ({ data }) => {
  if (!(data instanceof Uint8Array)) exit(data);
  if (backlog.push(data as Uint8Array<ArrayBuffer>) === 1) flush().catch(() => exit(null));
};

// Before the worker connects: the relay tells the two connections apart by their order.
const lifeline = await Deno.connect({ transport: "unix", path: socketPath })
  .catch((error) => exit(`it could not connect to its socket: ${error}`));
worker.postMessage({ socketPath, scratch, relayed });
// The host never writes here: data, an end and an error all mean that it has let go.
await lifeline.read(new Uint8Array(1)).catch(() => null);
exit(null);
