/**
 * Fill in a form in an app by tapping and typing, and see the screen before and after.
 * @operation POST /v1/instances/{instanceId}/input
 * @operation GET /v1/instances/{instanceId}/screenshot.{format}
 */
(async () => {
  const device = await corellium.instances.find("iphone-lab");
  await (await device.agent()).runApp("com.example.app");
  const before = await device.screenshot();
  const { width, height } = await artifacts.show(before);
  await device.tap(width / 2, height / 3);
  await device.type("analyst-1");
  await device.press("enter");
  const after = await device.screenshot();
  await artifacts.show(after);
  return { screenChanged: before.sha256 !== after.sha256 };
});
