/**
 * Trace the system calls of an app's launch with CoreTrace, and list the files that it touched.
 * @operation POST /v1/instances/{instanceId}/strace/enable
 * @operation GET /v1/instances/{instanceId}/strace-authorize
 */
(async () => {
  const device = await corellium.instances.find("iphone-lab");
  const agent = await device.agent();
  const trace = await device.coreTrace(() => agent.runApp("com.example.app"));
  const log = await artifacts.text(trace, { offset: -8_000_000 });
  const files = new Set([...log.matchAll(/"(\/[^"]+)"/g)].map((match) => match[1]));
  return { log: trace.path, files: [...files].slice(0, 100) };
});
