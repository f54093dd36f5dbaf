import assert from "node:assert/strict";
import { describe, expect, test } from "vitest";
import { EventFilter } from "../../src/http/metering/event-filter.ts";
import { priceRequest } from "../../src/http/metering/request.ts";
import { RequestBody } from "../../src/http/metering/request-body.ts";
import { ResponseBody } from "../../src/http/metering/response-body.ts";
import * as apis from "../../src/http/models/apis.ts";
import { compilePolicy } from "../../src/policy/compile.ts";
import { matchRoute } from "../../src/policy/match.ts";
import { Random } from "../simulation/random.ts";
import { policyWith, TEXT, wires } from "./wire.ts";

const policy = compilePolicy(policyWith());

function callOf({ path, request }) {
  const readBody = async (needs) => {
    const body = new RequestBody(needs, undefined, () => {});
    await body.meter.feed(Buffer.from(JSON.stringify({ ...request, stream: true })));
    return body;
  };
  const { candidates } = matchRoute(policy, "POST", path);
  return priceRequest({ url: `http://localhost${path}`, headers: new Headers() }, candidates, {
    readBody,
    apis,
    models: policy.models,
  });
}

/** Meters `bytes` in chunks of the sizes that `size` gives. Unless they are `whole`, the client has left. */
async function meter(wire, bytes, size, whole) {
  const { call } = await callOf(wire);
  const isEventStream = wire.type === "text/event-stream";
  if (wire === wires.chat) call.reader.filter = new EventFilter();
  const body = new ResponseBody({ pointers: [], eventStream: isEventStream, reader: call.reader });
  const passed = [];
  for (let at = 0; at < bytes.length; ) {
    const chunk = bytes.subarray(at, at + size());
    at += chunk.length;
    body.feed(chunk);
    passed.push(...(body.filter?.take() ?? [chunk]));
  }
  if (whole) await body.end();
  passed.push(...(body.filter?.take() ?? []));
  const outcome = { ending: { status: 200 }, end: whole ? "whole" : "abandoned", body, isEventStream };
  const { cost, guessed } = await call.conclude({}, outcome);
  return { cost, estimated: guessed.length > 0, passed: Buffer.concat(passed).toString("latin1") };
}

describe.each(["\n", "\r\n"])("with lines that end in %j", (ending) => {
  test.each(["chat", "responses", "messages", "gemini", "geminiArray", "ollama"])(
    "%s, cut at every byte",
    async (name) => {
      const [wire, random] = [wires[name], new Random(13)];
      const pieces = wire.pieces.map((piece) => Buffer.from(piece.replaceAll("\n", ending)));
      const stream = Buffer.concat(pieces);
      const shown = Buffer.concat(pieces.filter((_, index) => name !== "chat" || index !== wire.usageAt));
      const usageEnd = Buffer.concat(pieces.slice(0, wire.usageAt + 1)).length;
      // Until its last brace has come, the usage cannot be trusted.
      const usageBrace = stream.lastIndexOf("}", usageEnd - 1);
      // `expect` would take most of this loop's time.
      for (let cut = 0; cut <= stream.length; cut++) {
        const [bytes, whole, where] = [stream.subarray(0, cut), cut === stream.length, `cut at ${cut}`];
        const result = await meter(wire, bytes, () => cut, whole);
        const most = random.between(1, 2 ** random.between(1, 9));
        assert.deepEqual(await meter(wire, bytes, () => random.between(1, most), whole), result, where);
        const { cost, estimated, passed } = result;
        if (cut >= usageEnd) assert.deepEqual({ cost, estimated }, { cost: wire.bill, estimated: false }, where);
        if (cut <= usageBrace) assert.equal(estimated, true, where);
        assert.ok(cost.money > 0 && cost.tokens <= wire.bill.tokens + TEXT.length, where);
        assert.equal(passed, shown.toString("latin1", 0, whole ? undefined : passed.length), where);
      }
      const byByte = await meter(wire, stream, () => 1, true);
      expect(byByte).toEqual({ cost: wire.bill, estimated: false, passed: shown.toString("latin1") });
    },
  );
});
