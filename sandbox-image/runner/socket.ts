// A minimal WebSocket client. Deno's own sends from the event loop, so a line logged just before an endless
// loop would never leave; `Conn.write` makes its first attempt at once.

const Opcode = { continuation: 0, binary: 2, close: 8, ping: 9, pong: 10 } as const;
const FINAL = 0x80;
const MASKED = 0x80;
const MASK_KEY_BYTES = 4;
const READ_BYTES = 64 * 1024;
// A host's Unix socket takes a write this small whole or not at all, so several can be under way without mixing.
const ATOMIC_BYTES = 2048;
const MAX_EAGER_WRITES = 1024;

const HANDSHAKE = [
  "GET /session HTTP/1.1",
  "Host: bridge",
  "Upgrade: websocket",
  "Connection: Upgrade",
  "Sec-WebSocket-Version: 13",
  "Sec-WebSocket-Key: Y29yZWxsaXVtLXJ1bm5lcg==",
  "\r\n",
].join("\r\n");

export function concat(parts: Uint8Array[]): Uint8Array {
  if (parts.length === 1) return parts[0];
  const whole = new Uint8Array(parts.reduce((sum, part) => sum + part.length, 0));
  let offset = 0;
  for (const part of parts) {
    whole.set(part, offset);
    offset += part.length;
  }
  return whole;
}

/** The mask key stays zero, which leaves the data as it is: there is no proxy on the way to protect. */
function frame(opcode: number, parts: Uint8Array[]): Uint8Array {
  const length = parts.reduce((sum, part) => sum + part.length, 0);
  const lengthBytes = length < 126 ? 0 : length < 65536 ? 2 : 8;
  const head = new Uint8Array(2 + lengthBytes + MASK_KEY_BYTES);
  head[0] = FINAL | opcode;
  head[1] = MASKED | (lengthBytes === 0 ? length : lengthBytes === 2 ? 126 : 127);
  for (let index = 1 + lengthBytes, rest = length; index >= 2; index--, rest >>>= 8) head[index] = rest;
  return concat([head, ...parts]);
}

/** The host let go, which is how every session ends. */
export class Closed extends Error {}

type Writer = (data: Uint8Array) => void;

export class Socket {
  #conn: Deno.Conn;
  #write: Writer;
  #unread = new Uint8Array(0);
  #readBuffer = new Uint8Array(READ_BYTES);
  #backlog: Uint8Array[] = [];
  #flushing = false;
  #eagerWrites = 0;

  private constructor(conn: Deno.Conn, writer?: Writer) {
    this.#conn = conn;
    this.#write = writer ?? this.#writeHere;
  }

  /** `writer` takes all that is sent, in place of the connection. */
  static async open(path: string, writer?: Writer): Promise<Socket> {
    const socket = new Socket(await Deno.connect({ transport: "unix", path }), writer);
    socket.#write(new TextEncoder().encode(HANDSHAKE));
    let head = "";
    while (!head.endsWith("\r\n\r\n")) head += String.fromCharCode((await socket.#take(1))[0]);
    if (!head.startsWith("HTTP/1.1 101")) throw new Error(`The bridge answered ${head.split("\r\n")[0]}`);
    return socket;
  }

  send(parts: Uint8Array[]): void {
    this.#write(frame(Opcode.binary, parts));
  }

  /** The next whole message. Throws once the host has closed the connection. */
  async receive(): Promise<Uint8Array> {
    const fragments: Uint8Array[] = [];
    while (true) {
      const [first, second] = await this.#take(2);
      let length = second & ~MASKED;
      if (length >= 126) length = (await this.#take(length === 126 ? 2 : 8)).reduce((n, b) => n * 256 + b, 0);
      const data = await this.#take(length);
      const opcode = first & 0x0f;
      if (opcode === Opcode.close) throw new Closed();
      if (opcode === Opcode.ping) this.#write(frame(Opcode.pong, [data]));
      if (opcode > Opcode.binary) continue;
      fragments.push(data);
      if (first & FINAL) return concat(fragments);
    }
  }

  async #take(count: number): Promise<Uint8Array> {
    const taken = new Uint8Array(count);
    let filled = 0;
    while (filled < count) {
      if (this.#unread.length > 0) {
        const part = this.#unread.subarray(0, count - filled);
        taken.set(part, filled);
        filled += part.length;
        this.#unread = this.#unread.subarray(part.length);
      } else if (count - filled > READ_BYTES) {
        filled += await this.#read(taken.subarray(filled));
      } else {
        this.#unread = this.#readBuffer.subarray(0, await this.#read(this.#readBuffer));
      }
    }
    return taken;
  }

  async #read(into: Uint8Array): Promise<number> {
    const count = await this.#conn.read(into);
    if (count === null) throw new Closed();
    return count;
  }

  #writeHere(data: Uint8Array): void {
    if (!this.#flushing && data.length <= ATOMIC_BYTES && this.#eagerWrites < MAX_EAGER_WRITES) {
      this.#eagerWrites++;
      this.#conn.write(data).then((written) => {
        this.#eagerWrites--;
        if (written < data.length) this.#abandon();
      }, () => this.#abandon());
      return;
    }
    this.#backlog.push(data);
    if (!this.#flushing) this.#flush().catch(() => this.#abandon());
  }

  async #flush(): Promise<void> {
    this.#flushing = true;
    while (this.#backlog.length > 0) {
      const data = concat(this.#backlog.splice(0));
      for (let sent = 0; sent < data.length;) sent += await this.#conn.write(data.subarray(sent));
    }
    this.#flushing = false;
  }

  /** A stream that lost bytes cannot go on. Closing it fails `receive`, which ends the runner. */
  #abandon(): void {
    try {
      this.#conn.close();
    } catch {
      // An earlier write failed too.
    }
  }
}
