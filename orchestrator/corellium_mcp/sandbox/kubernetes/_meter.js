// For each byte of input, tells the CPU seconds of the pod's other processes, those that have ended included.

const TICKS_A_SECOND = 100;
const ticks = new Map();

while (await Deno.stdin.read(new Uint8Array(1))) {
  for (const { name } of Deno.readDirSync("/proc")) {
    if (!(Number(name) > 0) || Number(name) === Deno.pid) continue;
    const stat = await Deno.readTextFile(`/proc/${name}/stat`).catch(() => "");
    const [user, system] = stat.slice(stat.lastIndexOf(")") + 2).split(" ").slice(11, 13).map(Number);
    if (stat) ticks.set(name, user + system);
  }
  console.log(JSON.stringify(ticks.values().reduce((sum, each) => sum + each, 0) / TICKS_A_SECOND));
}
