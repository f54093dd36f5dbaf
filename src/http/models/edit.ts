import type { Context } from "hono";
import { codingOf, inflated } from "../metering/inflater.ts";
import type { Edit } from "./wire-format.ts";

/** Gives the next handler the request with a change in its body. `bytes` is the body's size once inflated. */
export async function editRequestBody(c: Context, { offset, remove, insert }: Edit, bytes: number): Promise<void> {
  const request = c.req.raw;
  const coding = codingOf(request.headers);
  const body = (request.bodyUsed ? new Response(await c.req.arrayBuffer()) : request)
    .body as ReadableStream<Uint8Array>;
  const chunks = (coding ? inflated(body, coding) : body)[Symbol.asyncIterator]();
  const inserted = new TextEncoder().encode(insert);
  const length = bytes - remove + inserted.length;
  let position = 0;
  const source: UnderlyingSource<Uint8Array> = {
    expectedLength: length,
    async pull(controller) {
      const { done, value } = await chunks.next();
      if (done) return controller.close();
      const at = offset - position;
      position += value.length;
      const parts = [value.subarray(0, Math.max(0, at)), value.subarray(Math.max(0, at + remove))];
      if (at >= 0 && at < value.length) parts.splice(1, 0, inserted);
      const filled = parts.filter((part) => part.length > 0);
      for (const part of filled) controller.enqueue(part);
      if (filled.length === 0) await source.pull?.(controller);
    },
    cancel: async () => void (await chunks.return?.()),
  };
  const headers = new Headers(request.headers);
  for (const name of ["content-encoding", "transfer-encoding"]) headers.delete(name);
  headers.set("content-length", String(length));
  const edited = new ReadableStream(source, { highWaterMark: 0 });
  c.req.raw = new Request(request, { headers, body: edited, duplex: "half" } as RequestInit);
  c.req.bodyCache = {};
}
