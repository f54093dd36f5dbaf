import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { compileAccepted, compilePolicy } from "../../src/policy/compile.ts";
import { parsePolicy } from "../../src/policy/text.ts";
import { esclusa, scratch } from "../support/command.ts";

const rate = { type: "sliding-window", limit: 1, window: "1s" };
const hold = { kind: "job", id: { json: "/id" }, ttl: "1m" };
const withLimit = (limit, route) => ({ limits: { a: limit }, routes: [{ paths: ["/*"], limits: ["a"], ...route }] });
const withRoutes = (...routes) => ({ routes: routes.map((route) => ({ limits: [], ...route })) });
const withModel = (route, model = { input: 1 }) => ({ ...withLimit(rate, route), models: { m: model } });
const costing = (requests) => withLimit(rate, { cost: { requests } });

function problems(document) {
  try {
    compilePolicy(document);
    return [];
  } catch (error) {
    return error.problems.map(({ place, message }) => `${place}: ${message}`);
  }
}

test.each([
  [null, /^: must be a table/],
  [{}, /^routes: is missing/],
  [{ ...withLimit(rate), dialekt: "coded" }, /^dialekt: is not a known key/],
  [withLimit({ ...rate, type: "fixed" }), /^limits.a.type: must be one of sliding-window.*not "fixed"/],
  [withLimit({ ...rate, window: "1M" }), /^limits.a.window: must be a duration/],
  [withLimit({ ...rate, window: 60 }), /^limits.a.window: must be a duration/],
  [withLimit({ ...rate, window: "0s" }), /^limits.a.window: must be from 1ms/],
  [withLimit({ ...rate, limit: 1.5 }), /^limits.a.limit: must be a whole number/],
  [withLimit({ ...rate, limit: -1 }), /^limits.a.limit: must be a whole number/],
  [{ ...withLimit(rate), region: "europe" }, /^region: must be one of wnam/],
  [withLimit({ ...rate, lease: true, per: "key" }), /^limits.a.lease: is only for a limit per account/],
  [withLimit({ ...rate, lease: true, count_rejected: true }), /^limits.a.lease: cannot go with count_rejected/],
  [withLimit({ ...rate, lease: true, count_on: [401] }), /^limits.a.lease: cannot go with count_on/],
  [
    withLimit({ ...rate, lease: true, penalty: { after: 1, within: "1s", block: "1s" } }),
    /^limits.a.lease: cannot go with penalty/,
  ],
  [withLimit({ ...rate, lease: true, unit: "money" }, { cost: { money: 1 } }), /^limits.a.lease: cannot go with money/],
  [withLimit({ type: "concurrency", limit: 1, lease: true }), /^limits.a.lease: is not a known key/],
  [withLimit({ ...rate, burst: 3 }), /^limits.a.burst: is not a known key/],
  [
    withLimit({ type: "quota", limit: 1, period: "day", time_zone: "Mars/Base" }),
    /^limits.a.time_zone: must be a time zone/,
  ],
  [withLimit({ ...rate, unit: "tokens" }), /^routes\[0\].cost: gives no cost in tokens/],
  [withLimit(rate, { cost: { credit: 5 } }), /^routes\[0\].cost.credit: no limit of the route counts credit/],
  [
    withLimit(rate, { cost: { requests: { jsno: "/n", json: "/n" } } }),
    /^routes\[0\].cost.requests.jsno: is not a known key/,
  ],
  [withLimit(rate, { cost: { requests: { json: "n" } } }), /^routes\[0\].cost.requests.json: must be a JSON pointer/],
  [withLimit(rate, { cost: { requests: { param: "n" } } }), /has no parameter :n/],
  [
    withLimit(rate, { cost: { requests: { estimate: 1, actual: { query: "n" } } } }),
    /reads a query, param or form from a response/,
  ],
  [withLimit(rate, { limits: ["b"] }), /^routes\[0\].limits\[0\]: there is no limit named "b"/],
  [withLimit(rate, { limits: ["a", "a"] }), /names a limit twice/],
  [withLimit(rate, { public: true }), /"a" is counted per account, and a public route has no account/],
  [withLimit({ type: "pending", limit: 1 }), /counts open holds, and the route has no hold/],
  [withLimit(rate, { hold: { ...hold, id: { json: "/id", default: "x" } } }), /^routes\[0\].hold.id: takes no default/],
  [withLimit(rate, { hold, release: { kind: "jbo", id: { query: "id" } } }), /release.kind: no route holds a jbo/],
  [
    withLimit(rate, { hold, release: { kind: "job", id: { query: "id" }, cost: { mony: 5 } } }),
    /release.cost.mony: a job has no cost/,
  ],
  [{ ...withLimit({ ...rate, per: "team" }), plans: { pro: { a: { limit: 2 } } } }, /^plans.pro.a: is a team's rate/],
  [withLimit(rate, { respond: "credits" }), /needs a quota/],
  [costing({ json: "/n", times: 0.15 }), /^routes\[0\].cost.requests.times: must be a whole number/],
  [
    costing({ estimate: 1, actual: [{ json: "/n", times: 0.15 }] }),
    /requests.actual\[0\].times: must be a whole number/,
  ],
  [costing({ estimate: 1, actual: { json: "/n", divide: 0.5 } }), /requests.actual.divide: must be a whole number/],
  [costing({ estimate: { times: 2 } }), /requests.estimate: needs exactly one of/],
  [costing({ json: [] }), /^routes\[0\].cost.requests.json: /],
  [costing({ json: ["/n", "m"] }), /requests.json\[1\]: must be a JSON pointer/],
  [costing({ json: "/n", form: "n" }), /needs exactly one of/],
  [costing({ estimate: 1, actual: { form: "n" } }), /reads a query, param or form from a response/],
  [
    withLimit(rate, { hold: { ...hold, when: { query: "s", in: [1] } } }),
    /reads a query, param or form from a response/,
  ],
  [withLimit(rate, { hold: { ...hold, when: { json: "/s" } } }), /hold.when.in: is missing/],
  [withLimit(rate, { hold, batch: true }), /^routes\[0\].batch: cannot go with/],
  [withLimit(rate, { drain: "5s" }), /^routes\[0\].drain: needs usage/],
  [withLimit(rate, { hold, drain: "26s" }), /^routes\[0\].drain: .*25s/],
  [withLimit(rate, { origin: "secret" }), /^routes\[0\].origin: cannot be secret/],
  [withLimit(rate, { usage: "openai" }), /^routes\[0\].usage: needs the prices of some models/],
  [withModel({ usage: "opnai" }), /^routes\[0\].usage: must be one of openai/],
  [withModel({ model: "m" }), /^routes\[0\].model: needs usage/],
  [withModel({ usage: "openai", model: "n" }), /^routes\[0\].model: is not in \[models\]/],
  [withModel({ usage: "openai" }, { input: 1, output: 1 }), /^models.m.max_output: is missing/],
  [withModel({ usage: "openai" }, { input: 0.15 }), /^models.m.input: must be a whole number/],
  [
    { ...withModel({ usage: "openai", cost: { money: 1 } }), limits: { a: { type: "balance" } } },
    /^routes\[0\].cost: gives a cost in money, which usage gives already/,
  ],
  [
    withRoutes({ paths: ["/models/:model:generateContent"] }),
    /^routes\[0\].paths\[0\]: .*:model\{.*:generateContent\}/,
  ],
  [{ ...withLimit(rate), plans: { pro: { b: { limit: 2 } } } }, /^plans.pro.b: there is no limit named "b"/],
  [{ ...withLimit(rate), plans: { pro: { a: { burst: 2 } } } }, /^plans.pro.a: .*has no burst/],
  [{ limits: { constructor: rate }, ...withRoutes({ paths: ["/"] }) }, /^limits.constructor: must be a name that/],
  [
    { limits: { Read: rate, write: rate, read: rate }, ...withRoutes({ paths: ["/"] }) },
    /^limits.read: "read" and "Read" differ only in case/,
  ],
  [withRoutes({ paths: ["/a/:id{[}"] }), /^routes\[0\].paths\[0\]: Invalid regular expression/],
  [withRoutes({ paths: ["/a?b=1"] }), /can never match/],
  [
    withRoutes({ paths: ["/*"] }, { paths: ["/a"] }),
    /^routes\[1\]: is unreachable: all its requests go to routes\[0\]/,
  ],
  [withRoutes({ paths: ["/a/:x"] }, { paths: ["/A/:y{[0-9]+}/"], methods: ["GET"] }), /is unreachable/],
  [withRoutes({ paths: ["/a"], methods: ["GET"] }, { paths: ["/a"], methods: ["HEAD"] }), /is unreachable/],
  [withRoutes({ paths: ["/a/*"], when: { query: "m", in: ["x"] } }, { paths: ["/a/b"] }), /is unreachable/],
  [
    withRoutes(
      { paths: ["/a"], when: { query: "m", in: ["x", "y"] } },
      { paths: ["/a"], when: { query: "m", in: ["y"] } },
    ),
    /is unreachable/,
  ],
])("mistake %# is named with its place: %j", (document, expected) => {
  expect(problems(document)).toEqual([expect.stringMatching(expected)]);
});

test.each([
  [{ paths: ["/a"], methods: ["GET"] }, { paths: ["/a"] }],
  [{ paths: ["/a/:x"] }, { paths: ["/a/*"] }],
  [{ paths: ["/a/:x{[0-9]+}"] }, { paths: ["/a/:x"] }],
  [{ paths: ["/a"], when: { query: "m", in: ["x"] } }, { paths: ["/*"] }, { paths: ["/a"] }],
  [{ paths: ["/a"], methods: ["GET"], when: { query: "m", in: ["x"] } }, { paths: ["/*"] }, { paths: ["/a"] }],
])("a route with requests left to it is reachable: %j %j", (...routes) => {
  expect(problems(withRoutes(...routes))).toEqual([]);
});

const FOREIGN = [
  "{owner}",
  "{{owner}}",
  `\${owner}`,
  "<owner>",
  "<int:owner>",
  "[owner]",
  "[[...owner]]",
  "{owner+}",
].concat([
  "{owner:[a-z]+}",
  "{owner}.json",
  "v{owner}",
  "a(.:owner)",
  ":owner([a-z]+)",
  ":owner*",
  ":owner+",
  ":owner<int>",
]);

test.each([...FOREIGN, "{*owner}", "{owner?}", "*owner", "(?P<owner>.+)"])(
  "the path /repos/%s suggests :owner",
  (segment) => {
    expect(problems(withRoutes({ paths: ["/a", `/repos/${segment}`] }))).toEqual([
      expect.stringMatching(/^routes\[0\].paths\[1\]: .*write ":owner"/),
    ]);
  },
);

test.each(FOREIGN)("a policy that was accepted with /repos/%s still runs", (segment) => {
  expect(compileAccepted(withRoutes({ paths: [`/repos/${segment}`] }), 1).routes).toHaveLength(1);
});

test.each(["/$batch", "/Items(1)", "/%7Bowner%7D", "/:id{[0-9]{2}}", "/:a-b?", "/jobs:cancel"])(
  "%s is valid",
  (path) => {
    expect(problems(withRoutes({ paths: [path] }))).toEqual([]);
  },
);

test("a syntax error names its line, and input past the limits is refused", () => {
  expect(() => parsePolicy('a = 1\nb = "\n', "toml")).toThrow(/line 2, column/);
  expect(() => parsePolicy("{", "json")).toThrow(/not valid JSON/);
  expect(() => parsePolicy("[".repeat(100) + "]".repeat(100), "json")).toThrow(/nested more than 16/);
  expect(() => parsePolicy("#".repeat(300_000), "toml")).toThrow(/larger than/);
});

test("esclusa check reports every problem at once, and fails", async () => {
  const path = join(await scratch(), "policy.toml");
  const lines = [
    'dialect = "plain"',
    "[limits.a]",
    'type = "token-bucket"',
    "limit = 5",
    'windw = "1s"',
    "[limits.b]",
    'type = "balance"',
    "[[routes]]",
    'paths = ["/*"]',
    'limits = ["a", "b", "c"]',
    "[[routes]]",
    'paths = ["/x"]',
    "limits = []",
  ];
  await writeFile(path, `\uFEFF${lines.join("\r\n")}`);
  const { code, stdout } = await esclusa(["check", path, "--json"]);
  expect(code).toBe(1);
  expect(JSON.parse(stdout).problems.map(({ place }) => place)).toEqual([
    "dialect",
    "limits.a.window",
    "limits.a.windw",
    "routes[0].limits[2]",
    "routes[0].cost",
    "routes[1]",
  ]);
  expect((await esclusa(["check", path])).stderr.trim().split("\n")).toHaveLength(6);
});

test("esclusa check takes the default policy, and JSON", async () => {
  expect(await esclusa(["check", "policy.toml"])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("is valid"),
  });
  const path = join(await scratch(), "policy.json");
  await writeFile(path, JSON.stringify(withLimit(rate)));
  expect((await esclusa(["check", path])).stdout).toContain("1 limit, 0 plans, 1 route");
});
