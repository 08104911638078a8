/**
 * Capture an app's network traffic from its launch, decrypted, into a pcap file for Wireshark.
 * @operation POST /v1/instances/{instanceId}/sslsplit/enable
 * @operation GET /v1/instances/{instanceId}/networkMonitor.pcap
 */
(async () => {
  const device = await corellium.instances.find("iphone-lab");
  const agent = await device.agent();
  const capture = await device.captureTraffic(async () => {
    await agent.runApp("com.example.app");
    await device.tap(300, 600);
    await sleep(1000);
  });
  const { packets, http } = await artifacts.pcap(capture);
  const requests = new Set(http.map(({ method, host, path }) => `${method} ${host}${path}`));
  return { pcap: capture.path, packets, requests };
});
