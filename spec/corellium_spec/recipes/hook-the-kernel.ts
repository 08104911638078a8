/**
 * Add a hypervisor hook at a kernel address, let it run, and read what it printed.
 * @operation POST /v1/instances/{instanceId}/hooks
 * @operation POST /v1/instances/{instanceId}/hooks/execute
 */
(async () => {
  const device = await corellium.instances.find("kernel-research");
  const earlier = (await device.consoleLog()).length;
  const hook = await device.hooks.create({
    label: "log-x0",
    address: "0xfffffff007b1c000",
    patch: 'print_int("x0", cpu.x[0]);',
  });
  await device.hooks.execute();
  try {
    const agent = await device.agent();
    await agent.runApp((await agent.appList()).apps[0].bundleID); // Whatever reaches the hooked code.
    return { hook: hook.identifier, printed: (await device.consoleLog()).slice(earlier) };
  } finally {
    await device.hooks.clear();
  }
});
