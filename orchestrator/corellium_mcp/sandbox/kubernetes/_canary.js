// Listens where no sandbox may reach it. For each byte of input it tells its address, which shows that it still does.

const listener = Deno.listen({ hostname: Deno.args[0], port: 0 });
(async () => {
  for await (const connection of listener) connection.close();
})();
while (await Deno.stdin.read(new Uint8Array(1))) console.log(JSON.stringify(listener.addr));
Deno.exit();
