import { expect, test } from "vitest";
import { sharedGateway, T0 } from "../support/gateway.ts";

const window = (length) => ({ type: "sliding-window", limit: 3, window: length });
const bucket = (length) => ({ type: "token-bucket", limit: 3, window: length });
const quota = (period) => ({ type: "quota", limit: 3, period });
const RIVALS = {
  windows: [window("1h"), window("1s"), 1100],
  buckets: [bucket("1h"), bucket("1s"), 1100],
  mixed: [window("1h"), bucket("1s"), 1100],
  periods: [quota("month"), quota("day"), 86_400_000],
  shared: [{ ...window("1h"), per: "platform" }, { ...window("1s"), per: "platform" }, 1100],
};
const limitsOf = (side) =>
  JSON.stringify(Object.fromEntries(Object.entries(RIVALS).map(([name, pair]) => [name, pair[side]])));

const workers = sharedGateway(
  {},
  {
    entry: "test/direct/rival-worker.ts",
    variables: { LIMITS: limitsOf(0) },
    adjust({ config }) {
      const env = { LIMITER: config.env.LIMITER, LIMITS: { type: "text", value: limitsOf(1) } };
      config.env.OTHER = { type: "worker", worker: "other" };
      return [{ config: { ...config, name: "other", env, exports: undefined } }];
    },
  },
);

test.each(Object.keys(RIVALS).map((name, index) => [name, T0 + index * 61 * 86_400_000]))(
  "two Workers that define %s differently do not let the first pass its limit, and it is logged",
  async (name, start) => {
    const [first, second] = [[], []];
    for (let step = 0; step < 4; step++) {
      await workers.clock(start + step * RIVALS[name][2]);
      if (step > 0) second.push(...(await workers.statuses(1, `/${name}`, { headers: { "x-other": "1" } })));
      first.push(...(await workers.statuses(3, `/${name}`)));
      await workers.call(`/${name}`, { headers: { "x-other": "1" } });
    }
    expect(first.filter((status) => status === 200)).toHaveLength(3);
    expect(second).toContain(200);
    await expect
      .poll(() => workers.logs({ error: "two Workers define one limit differently", limit: name }))
      .not.toEqual([]);
  },
);
