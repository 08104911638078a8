// Tells what a pod is before it gets a script. Its argument is the canary's address or null, as JSON.

const canary = JSON.parse(Deno.args[0]);

// Long enough for a lost SYN to be sent again. In steps, so that a stall of this process does not use it up.
async function pause() {
  for (let step = 0; step < 15; step++) await new Promise((resolve) => setTimeout(resolve, 100));
}

const dial = (address) => Deno.connect(address).then(() => true, () => false);

async function reachable(targets) {
  const dials = Object.entries(targets).map(async ([name, address]) => await dial(address) && name);
  // Silence counts only from the moment when a dial is seen to work.
  await Deno.connect(Deno.listen({ hostname: "127.0.0.1", port: 0 }).addr);
  const silence = pause();
  return (await Promise.all(dials.map((each) => Promise.race([each, silence])))).filter(Boolean);
}

function apiService() {
  const hostname = Deno.env.get("KUBERNETES_SERVICE_HOST");
  if (!hostname) throw new Error("the pod was not told the API service's address");
  return { hostname, port: Number(Deno.env.get("KUBERNETES_SERVICE_PORT")) };
}

await Deno.stdin.read(new Uint8Array(1));
const networked = Deno.networkInterfaces().some(({ name }) => name !== "lo");
console.log(JSON.stringify({
  kernel: Deno.readTextFileSync("/proc/version").trim(),
  networked,
  reached: networked
    ? await reachable({ "the cluster's API service": apiService(), ...canary && { "another pod": canary } })
    : [],
}));
Deno.exit();
