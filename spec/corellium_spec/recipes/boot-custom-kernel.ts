/**
 * Upload a custom kernel for a device, set its boot arguments, and boot it.
 * @operation POST /v1/images
 * @operation PATCH /v1/instances/{instanceId}
 */
(async () => {
  const device = await corellium.instances.find("iphone-spare");
  const kernel = new Uint8Array([0xcf, 0xfa, 0xed, 0xfe]); // Put your kernel's local path here.
  const image = await corellium.images.upload(kernel, { type: "kernel", instance: device.id });
  await device.stop();
  const { bootOptions } = await device.get();
  await corellium.patch(`/v1/instances/${device.id}`, {
    bootOptions: { ...bootOptions, bootArgs: `${bootOptions.bootArgs ?? ""} -v`.trim() },
  });
  await device.start();
  return { image: image.id, console: (await device.consoleLog()).split("\n").slice(-10) };
});
