/**
 * Pull a JSON file from an app's data folder, change it, and push it back.
 * @operation GET /v1/instances/{instanceId}/agent/v1/file/device/{filePath}
 * @operation PUT /v1/instances/{instanceId}/agent/v1/file/device/{filePath}
 */
(async () => {
  const agent = await (await corellium.instances.find("android-lab")).agent();
  const app = (await agent.appList()).apps.find((each) => each.bundleID === "com.example.app");
  if (!app) throw new Error("com.example.app is not installed");
  const path = `${app.bundleDataPath}/files/config.json`;
  const original = await agent.readFile(path);
  const config = { ...await artifacts.json(original), apiBase: "https://staging.example.com" };
  await agent.writeFile(path, JSON.stringify(config));
  return { backup: original.path, now: await artifacts.json(await agent.readFile(path)) };
});
