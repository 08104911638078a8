// The relay's frames. Each side sends data only on credit, so neither ever has to stop reading heartbeats.

const Kind = { hello: 0x48, data: 0x44, credit: 0x43, end: 0x45 } as const;
const HEADER_BYTES = 5;
const FRAME_BYTES = 64 * 1024;
const WINDOW_BYTES = 1024 * 1024;

type Reader = Pick<Deno.Conn, "read">;
type Writer = Pick<Deno.Conn, "write">;

export async function writeAll(writer: Writer, data: Uint8Array): Promise<void> {
  for (let sent = 0; sent < data.length;) sent += await writer.write(data.subarray(sent));
}

export class Link {
  #input: Reader;
  #output: Writer;
  #heard = Promise.withResolvers<void>();
  #greeted = false;
  #quietBeats = 0;
  #sending = Promise.resolve();
  #credit = WINDOW_BYTES;
  #inbox: Uint8Array[] = [];
  #onCredit = () => {};
  #onData = () => {};

  constructor(input: Reader, output: Writer) {
    this.#input = input;
    this.#output = output;
  }

  /** The host speaks first: a client may lose what comes right behind the answer that opens a stream. */
  get heard(): Promise<void> {
    return this.#heard.promise;
  }

  /** Until the host hangs up. */
  async listen(): Promise<void> {
    const buffer = new Uint8Array(2 * (HEADER_BYTES + FRAME_BYTES));
    const view = new DataView(buffer.buffer);
    let filled = 0;
    for (let count; (count = await this.#input.read(buffer.subarray(filled))) !== null;) {
      this.#quietBeats = 0;
      this.#heard.resolve();
      filled += count;
      let start = 0;
      while (filled - start >= HEADER_BYTES) {
        const number = view.getUint32(start + 1);
        const end = start + HEADER_BYTES + (buffer[start] === Kind.data ? number : 0);
        if (end > filled) break;
        if (buffer[start] === Kind.data) this.#inbox.push(buffer.slice(start + HEADER_BYTES, end));
        else this.#credit += number;
        start = end;
      }
      buffer.copyWithin(0, start, filled);
      filled -= start;
      this.#onData();
      this.#onCredit();
    }
  }

  /** Hands on the host's data, in order and for ever. */
  async deliver(take: (data: Uint8Array) => Promise<void>): Promise<never> {
    for (let taken = 0;;) {
      while (this.#inbox.length === 0) await new Promise<void>((resolve) => this.#onData = resolve);
      const data = this.#inbox.shift()!;
      await take(data);
      if ((taken += data.length) >= WINDOW_BYTES / 4) {
        this.#send(Kind.credit, taken);
        taken = 0;
      }
    }
  }

  async sendAll(source: Reader): Promise<void> {
    const buffer = new Uint8Array(FRAME_BYTES);
    for (let count; (count = await source.read(buffer)) !== null;) {
      while (!this.#greeted || count > this.#credit) {
        await new Promise<void>((resolve) => this.#onCredit = resolve);
      }
      this.#credit -= count;
      await this.#send(Kind.data, count, buffer.subarray(0, count));
    }
  }

  hello(json: string): Promise<void> {
    const sent = this.#sendText(Kind.hello, json);
    this.#greeted = true;
    this.#onCredit();
    return sent;
  }

  end(json: string): Promise<void> {
    return this.#sendText(Kind.end, json);
  }

  /** Sends a heartbeat. For how many the host has been silent. */
  beat(): number {
    if (this.#greeted) this.#send(Kind.credit, 0);
    return ++this.#quietBeats;
  }

  #sendText(kind: number, text: string): Promise<void> {
    const data = new TextEncoder().encode(text);
    return this.#send(kind, data.length, data);
  }

  /** A write fails only when the host is gone, which `listen` or the heartbeat will find. */
  #send(kind: number, number: number, data?: Uint8Array): Promise<void> {
    const frame = new Uint8Array(HEADER_BYTES + (data?.length ?? 0));
    frame[0] = kind;
    new DataView(frame.buffer).setUint32(1, number);
    if (data) frame.set(data, HEADER_BYTES);
    return this.#sending = this.#sending.then(() => writeAll(this.#output, frame)).catch(() => {});
  }
}
