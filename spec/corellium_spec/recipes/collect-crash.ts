/**
 * Collect a crash: watch an app, trigger the fault, and save the crash report.
 * @operation WS /v1/instances/{instanceId}/crashes/open
 * @operation WS /v1/instances/{instanceId}/crashes/read
 */
(async () => {
  const bundleId = "com.example.app";
  const agent = await (await corellium.instances.find("android-lab")).agent();
  await agent.runApp(bundleId);
  // Put the steps that crash your app here, such as taps or opening a file.
  const trigger = () => agent.shell(`am crash ${bundleId}`);
  const [report] = await agent.crashes(bundleId, trigger, { timeoutMs: 30_000 });
  if (!report) return { crashed: false };
  return { crashed: true, report: report.path, start: await artifacts.text(report, { length: 1500 }) };
});
