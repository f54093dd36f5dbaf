import { expect, onTestFinished, test } from "vitest";
import { defaultPolicy, startGateway, T0 } from "./gateway.ts";

test("a gateway inherits no rows, alarms, cached keys, faults, counts or clock from the last in its workerd", async () => {
  const first = await startGateway(defaultPolicy, { reuse: true });
  await first.clock(T0);
  const [awake, evicted] = [await first.account({ funds: 1000 }), await first.account({ funds: 1000 })];
  for (const { key, object } of [awake, evicted]) {
    first.origin.handler = (_, response) => response.end('{"data":{"taskId":"open"}}');
    await first.call("/api/v1/jobs/createTask", { key, body: {} });
    expect((await first.object(object, "dump")).alarm).not.toBeNull();
  }
  await first.evict(evicted.object);
  await first.faults({ object: "account:", kind: "throw" });
  const { url } = first;
  await first.close();

  const second = await startGateway(defaultPolicy, { reuse: true });
  onTestFinished(() => second.close());
  expect(second.url).toBe(url);
  expect((await (await second.miniflare.getKVNamespace("CACHE")).list()).keys).toEqual([]);
  for (const { key, object } of [awake, evicted]) {
    expect(await second.counts(object)).toEqual({ calls: 0, rows: 0 });
    expect(await second.object(object, "dump")).toEqual({ rows: {}, alarm: null });
    expect((await second.call("/", { key })).status).toBe(401);
  }
  await second.account();
  const { items } = await second.must("GET", "/audit");
  expect(items.map(({ at }) => Date.parse(at) < T0)).toEqual([true]);
});
