/**
 * Create a device, install an app on it, launch the app and show the screen.
 * @operation POST /v1/instances
 * @operation POST /v1/instances/{instanceId}/agent/v1/app/install
 * @operation POST /v1/instances/{instanceId}/agent/v1/app/apps/{bundleId}/run
 */
(async () => {
  const [project] = await corellium.projects.list();
  const device = await corellium.instances.createAndBoot({
    project: project.id,
    name: "app-test",
    flavor: "iphone16pro",
    os: "18.0",
  });
  const agent = await device.agent();
  const bundleId = await agent.installApp("https://example.com/app.ipa"); // Or a local path.
  await agent.runApp(bundleId);
  const shot = await device.screenshot();
  await artifacts.show(shot);
  return { id: device.id, bundleId, screenshot: shot.path };
});
