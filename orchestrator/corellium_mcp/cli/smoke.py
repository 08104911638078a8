"""`smoke`: a read-only run against the tenant, through the whole path that a model's script takes."""

from dataclasses import replace

import click

from corellium_mcp.cli.options import demo_option, env_file_option, json_option
from corellium_mcp.cli.output import print_check, print_json
from corellium_mcp.cli.target import open_target

TIMEOUT_MS = 5 * 60 * 1000
# A device may have no screen or no agent, so what is asked of it can only warn.
SCRIPT = """\
const checks = [];
async function check(name, statusOnError, read) {
  try {
    checks.push({ name, status: "ok", detail: await read() });
    return true;
  } catch (error) {
    checks.push({ name, status: statusOnError, detail: error.message });
    return false;
  }
}
function count(list) {
  if (!Array.isArray(list)) throw new Error("The answer is not a list. Check CORELLIUM_API_HOST.");
  return `${list.length} listed`;
}
if (!(await check("projects", "fail", async () => count(await corellium.get("/v1/projects"))))) return checks;
await check("models", "fail", async () => count(await corellium.get("/v1/models")));
let running;
await check("devices", "fail", async () => {
  const devices = await corellium.get("/v1/instances");
  const listed = count(devices);
  running = devices.find((device) => device.state === "on");
  return listed;
});
if (!running) return [...checks, { name: "device", status: "skip", detail: "None is on." }];
await check("screenshot", "warn", async () => {
  const file = await corellium.instance(running.id).screenshot();
  return `${running.name}, saved as ${file.path}`;
});
await check("apps", "warn", async () => {
  const { apps } = await corellium.get(`/v1/instances/${running.id}/agent/v1/app/apps`);
  return `${count(apps)} on ${running.name}`;
});
return checks;
"""


@click.command("smoke")
@json_option
@demo_option
@env_file_option
def command(as_json: bool, demo: bool) -> None:
    """Check the tenant end to end, with reads only.

    A script in the real sandbox lists projects, models and devices. If a device is on, it also saves a
    screenshot and lists the apps. Writes are refused, whatever the settings allow.
    """
    from corellium_mcp.cli.one_run import run_to_end
    from corellium_mcp.tools import RunArguments

    with open_target(demo=demo) as target:
        bridge = target.settings.bridge
        bridge = replace(bridge, ceiling=replace(bridge.ceiling, read_only=True))
        read_only = replace(target, settings=replace(target.settings, bridge=bridge))
        reply = run_to_end(read_only, RunArguments(code=SCRIPT, timeout_ms=TIMEOUT_MS))
    if reply["ok"]:
        ran = {"name": "script", "status": "ok", "detail": f"ran at the {reply['sandbox']} level"}
        checks = [ran, *reply["result"]]
    else:
        checks = [{"name": "script", "status": "fail", "detail": reply["error"]}]
    passed = all(check["status"] != "fail" for check in checks)
    if as_json:
        print_json({"ok": passed, "checks": checks})
    else:
        for check in checks:
            print_check(**check)
    raise SystemExit(0 if passed else 1)
