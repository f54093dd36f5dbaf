import { expect, test } from "vitest";
import { csvOf, replayed, T } from "./logs.ts";

test("replay follows `anonymous`, `always`, hours, and the tests of a `when` that a log shows", async () => {
  const policy = {
    limits: {
      trial: { type: "quota", per: "platform", limit: 9, period: "week" },
      credits: { type: "quota", limit: 99, period: "hour", always: true },
    },
    routes: [
      { paths: ["/a"], anonymous: true, limits: ["trial"] },
      {
        paths: ["/a"],
        when: [
          { query: "big", in: [1] },
          { header: "x-fast", in: [1] },
        ],
        cost: { credits: 10 },
      },
      { paths: ["/a"] },
    ],
  };
  const rows = [
    ["", "/a", 0],
    ["", "/a", 1],
    ["ana", "/a?big=1", 2],
    ["ana", "/a", 3],
    ["ana", "/a", 60],
  ];
  const log = csvOf(rows.map(([account, path, minute]) => ({ time: T + minute * 60_000, account, path })));
  const { limits } = await replayed(log, policy);
  expect(limits).toMatchObject([
    { name: "trial", peak: 2 },
    { name: "credits", peak: 11 },
  ]);
});
