// The lifeline. The script runs on another thread, so this one sees the host go even while the script spins.

const [socketPath, scratch] = Deno.args;
if (!socketPath || !scratch) {
  console.error("Usage: main.ts SOCKET SCRATCH");
  Deno.exit(2);
}

function exit(fault: string | null): never {
  if (fault) console.error(`The runner failed: ${fault}`);
  Deno.exit(fault ? 1 : 0);
}

const worker = new Worker(import.meta.resolve("./worker.ts"), { type: "module" });
worker.onmessage = (event) => exit(event.data);
worker.onerror = (event) => exit(event.message);
worker.postMessage({ socketPath, scratch });

const lifeline = await Deno.connect({ transport: "unix", path: socketPath });
// The host never writes here: data, an end and an error all mean that it has let go.
await lifeline.read(new Uint8Array(1)).catch(() => null);
exit(null);
