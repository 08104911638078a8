/**
 * Find which hosts an app talks to: capture its traffic from launch, then list DNS names, TLS servers and URLs.
 * @operation POST /v1/instances/{instanceId}/sslsplit/enable
 * @operation GET /v1/instances/{instanceId}/networkMonitor.pcap
 */
(async () => {
  const device = await corellium.instances.find("iphone-lab");
  const agent = await device.agent();
  // The capture holds the whole device's traffic, so leave other apps alone meanwhile.
  const capture = await device.captureTraffic(async () => {
    await agent.runApp("com.example.app");
    await sleep(1000); // give a real app longer, and use it
  });
  const { names, tls, http } = await artifacts.pcap(capture, { limit: 200 });
  return {
    hosts: names,
    tlsServers: [...new Set(tls.map((hello) => hello.serverName))],
    requests: http.map(({ method, host, port, path }) => `${method} ${host}:${port}${path}`),
    capture: capture.path,
  };
});
