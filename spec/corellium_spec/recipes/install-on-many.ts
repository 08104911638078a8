/**
 * Install one APK on every running Android device in parallel, fetching it once.
 * @operation POST /v1/instances/{instanceId}/agent/v1/app/install
 * @operation GET /v1/instances
 */
(async () => {
  const apk = await artifacts.open("https://example.com/app.apk"); // Or a local path.
  const targets = (await corellium.instances.list()).filter((d) => d.type === "android" && d.state === "on");
  return await Promise.all(targets.map(async ({ id, name }) => {
    try {
      const agent = await corellium.instance(id).agent();
      return { name, installed: await agent.installApp(apk) };
    } catch (error) {
      return { name, error: String(error) };
    }
  }));
});
