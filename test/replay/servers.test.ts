import { describe, expect, test } from "vitest";
import { policyOf, replayed, T } from "./logs.ts";

const [V4, V6] = ["192.0.2.1", "2001:db8::1"];
const FROM = "2024-03-15T10:00:00.000Z";
/** Refuses each POST to /a?n=7, so that the report shows its account and that its method, path and query were read. */
const POLICY = policyOf(
  { none: { type: "quota", limit: 0, period: "day" } },
  { paths: ["/a"], methods: ["POST"], when: { query: "n", in: ["7"] } },
);
const json = (...records) => records.map((record) => JSON.stringify(record)).join("\n");
const oneRequestBy = (account) => ({
  requests: 1,
  skipped: 0,
  doubtful_lines: [],
  from: FROM,
  refused_accounts: [{ account, by: { none: 1 } }],
});

const access = (before) => `${before} [15/Mar/2024:10:00:00 +0000] "POST /a?n=7 HTTP/1.1" 200 5`;
const caddy = (request, rest) => ({
  ts: T / 1000,
  request: { method: "POST", uri: "/a?n=7", ...request },
  status: 200,
  ...rest,
});
const classic = (client, status = 200, time = "10:00:00") =>
  `2024-03-15T${time}.000123Z api ${client} 10.0.0.1:80 0.001 0.002 0.000 ${status} 200 90 512 "POST https://example.com:443/a?n=7 HTTP/1.1" "an agent" - -`;
const application = (client, status) =>
  `h2 ${classic(client, status, "10:00:09")} arn:group "Root=1" "example.com" "-" 0 2024-03-15T10:00:00.000000Z "forward" "-"`;
const cloudFront = (status) =>
  `#Version: 1.0\n#Fields: date time x-edge-location c-ip cs-method cs-uri-stem sc-status cs-uri-query\n2024-03-15\t10:00:00\tAMS1\t${V4}\tPOST\t/a\t${status}\tn=%2537`;
const logpush = (fields) => ({
  EdgeStartTimestamp: FROM,
  ClientIP: V4,
  ClientRequestMethod: "POST",
  ClientRequestURI: "/a?n=7",
  ...fields,
});

describe("an access log's client", () => {
  test.each([
    [`"${V4}, 198.51.100.1" - -`, V4],
    [`"${V6},198.51.100.1" - -`, V6],
    [`"${V4}" - ""`, V4],
    [`${V4},198.51.100.1 - -`, V4],
    [`unknown, ${V4}, 198.51.100.1 - frank`, V4],
    [`${V4}, 198.51.100.1 10.0.0.1 - -`, V4],
    [`10.0.0.1 (${V4}, 198.51.100.1) - -`, V4],
    [`example.com:443 "${V4}:5000, 198.51.100.1" - -`, V4],
    [`10.0.0.1:443 ${V4} - -`, V4],
    [`[2001:db8::80]:443 ${V6} - -`, V6],
    [`${V4}:5000 - -`, V4],
    [`${V4} - first last`, V4],
    [`${V4} example.com -`, V4],
  ])("is found in %s", async (before, client) => {
    expect(await replayed(access(before), POLICY)).toMatchObject(oneRequestBy(client));
  });

  test.each([
    [`10.0.0.1 ${V4} - -`, `example.com ${V4} - -`],
    [`2001:db8::80 ${V4} - -`, `_ ${V4} - -`],
    [`${V4} 10.0.0.1 - -`, `${V4}, 198.51.100.1 10.0.0.1 - -`],
    [`10.0.0.1 ${V4} -`, `example.com ${V4} -`],
  ])("is told from a host or proxy in %s by a line such as %s", async (...prefixes) => {
    expect(await replayed(prefixes.map(access).join("\n"), POLICY)).toMatchObject({
      refused_accounts: [{ account: V4, refused: 2 }],
      doubtful_lines: [],
    });
  });

  test("is taken from the end of nginx's default format on request, and the report offers that", async () => {
    const log = [`${V4}, 10.0.0.9`, V4, "-"].map(
      (list) => `${access("10.0.0.1 - -")} "-" "a \\"b\\" 1.2.3.4" "${list}"`,
    );
    expect(await replayed(log.join("\n"), POLICY)).toMatchObject({
      refused_accounts: [{ account: "10.0.0.1", refused: 3 }],
      doubtful_lines: [{ message: expect.stringContaining("--ip X-Forwarded-For"), lines: [1, 2] }],
    });
    expect(await replayed(log.join("\n"), POLICY, { ip: "x-forwarded-for" })).toMatchObject({
      refused_accounts: [
        { account: V4, refused: 2 },
        { account: "10.0.0.1", refused: 1 },
      ],
      doubtful_lines: [{ lines: [3] }],
    });
  });

  test("may stand before the host", async () => {
    const prefixes = [1, 2, 3].map((last) => `192.0.2.${last} example.com - -`).concat(`${V4} 10.0.0.1 - -`);
    expect(await replayed(prefixes.map(access).join("\n"), POLICY)).toMatchObject({ accounts: 3, doubtful_lines: [] });
  });

  test.each([
    [`10.0.0.1 ${V4} - -`, V4],
    ["10.0.0.1:80 client.example.net - -", "client.example.net"],
    ["10.0.0.1 client.example.net - -", "10.0.0.1"],
    ["10.0.0.1 - - -", "10.0.0.1"],
    ['"-" - -', "-"],
  ])("is doubtful in %s", async (before, account) => {
    expect(await replayed(access(before), POLICY)).toMatchObject({
      refused_accounts: [{ account }],
      doubtful_lines: [{ lines: [1] }],
    });
  });
});

test.each([
  ["Caddy", json(caddy({ remote_ip: V4 })), V4],
  ["Caddy behind a proxy", json(caddy({ remote_ip: "10.0.0.1", client_ip: V4 })), V4],
  ["Caddy with a port", json(caddy({ remote_addr: `[${V6}]:5000` })), V6],
  [
    "nginx JSON",
    json({ time_local: "15/Mar/2024:10:00:00 +0000", remote_addr: V4, request: "POST /a?n=7 HTTP/1.1" }),
    V4,
  ],
  [
    "nginx JSON with a rewritten uri",
    json({ msec: `${T / 1000}.000`, remote_addr: V4, uri: "/index.php", request: "POST /a?n=7 HTTP/2.0" }),
    V4,
  ],
  ["nginx JSON with args", json({ time: FROM, remote_addr: V4, request_method: "POST", uri: "/a", args: "n=7" }), V4],
  [
    "JSON with req and res",
    json({ time: T, req: { method: "POST", url: "/a?n=7", remoteAddress: V4 }, res: { statusCode: 200 } }),
    V4,
  ],
  ["CSV with a request line", `time,account,request\n${T},acme,POST /a?n=7 HTTP/1.1`, "acme"],
  ["CSV whose request is an id", `time,account,request,method,path\n${T},acme,req 1,POST,/a?n=7`, "acme"],
  [
    "IIS",
    `#Software: IIS\r\n#Fields: date time s-ip cs-method cs-uri-stem cs-uri-query c-ip sc-status\r\n2024-03-15 10:00:00 10.0.0.1 POST /a n=7 ${V6} 200\r\n`,
    V6,
  ],
  [
    "W3C with no date field",
    `#Date: 2024-03-15 00:00:00\n#Fields: time cs(User-Agent) c-ip cs-method cs-uri\n10:00:00 "an ""odd"" agent" ${V4} POST /a?n=7`,
    V4,
  ],
  ["CloudFront", cloudFront(200), V4],
  ["a Classic Load Balancer", classic(`${V4}:5000`), V4],
  ["an Application Load Balancer", application(`${V6}:5000`), V6],
])("the log of %s is read as it is", async (_, log, account) => {
  expect(await replayed(log, POLICY)).toMatchObject(oneRequestBy(account));
});

const caddyLine = json(caddy({ remote_ip: V4 }));
const docker = (line) => json({ log: `${line}\n`, stream: "stdout", time: "2024-03-15T10:00:09Z" });

test.each([
  ["Docker's file of an access log", docker(access(`${V4} - -`))],
  ["Docker's file of JSON", docker(caddyLine)],
  ["docker compose logs", `caddy-1  | ${caddyLine}`],
  ["docker compose logs --timestamps", `caddy-1  | 2024-03-15T10:00:09.1Z ${caddyLine}`],
  ["kubectl logs --prefix", `[pod/web-1/caddy] ${caddyLine}`],
  ["Kubernetes' file", `2024-03-15T10:00:09.1+00:00 stdout F ${caddyLine}`],
])("a container's lines are read from %s", async (_, line) => {
  // So many lines come in several batches.
  expect(await replayed(`${line}\n`.repeat(3000), POLICY)).toMatchObject({
    ...oneRequestBy(V4),
    requests: 3000,
    refused_accounts: [{ account: V4, by: { none: 3000 } }],
  });
});

test.each([cloudFront("000"), application(`${V4}:5000`, 460)])("a client that left stays counted (%#)", async (log) => {
  const policy = policyOf({ it: { type: "sliding-window", limit: 1, window: "1m", count_on: ["5xx"] } });
  expect(await replayed(`${log}\n${log}`, policy)).toMatchObject({ refused: 1, skipped: 0, doubtful_lines: [] });
});

test("#Fields may change within a file, and lines that do not fit it are named", async () => {
  const log = [
    `2024-03-15 10:00:00 ${V4} POST /a?n=7`,
    "#Fields: date time c-ip cs-method cs-uri sc-status",
    `2024-03-15 10:00:00 ${V4} POST /a?n=7 200`,
    "#Fields: cs-uri c-ip sc-status cs-method date time time-taken",
    `/a?n=7 ${V4} 200 POST 2024-03-15 10:00:01 5`,
    `/a?n=7 ${V4} 200 POST 2024-03-15 10:00:02`,
  ];
  const report = await replayed(log.join("\n"), POLICY);
  expect(report).toMatchObject({
    refused_accounts: [{ account: V4, by: { none: 3 } }],
    skipped_lines: [{ lines: [1] }],
    doubtful_lines: [{ lines: [6] }],
  });
  expect(report.assumptions.join()).not.toContain("no zone");
});

test("a balancer's line with no request is skipped", async () => {
  const tcp = classic(`${V4}:5000`).replace(/"POST.*?"/, '"- - - "');
  expect(await replayed(`${tcp}\n${classic(`${V4}:5000`)}`, POLICY)).toMatchObject({ requests: 1, skipped: 1 });
  await expect(replayed(tcp, POLICY)).rejects.toThrow("TCP listener");
});

test("any option can name a nested field, also in a line that is cut short", async () => {
  const headers = { "X-Customer": ["acme"], "X-Forwarded-For": [`${V4}, 10.0.0.1`] };
  const line = json(caddy({ headers }, { app: { at: FROM, to: "/a?n=7", usage: { in: 5, out: 6 } }, size: 100 }));
  const policy = policyOf(
    {
      it: { type: "sliding-window", per: "ip", limit: 1, window: "1m" },
      t: { type: "quota", unit: "tokens", limit: 99, period: "day" },
    },
    { paths: ["/a"], cost: { tokens: { json: "/n" } } },
  );
  const options = {
    account: "request.headers.x-customer",
    ip: "request.headers.X-Forwarded-For",
    time: "app.at",
    path: "/app/to",
    cost: { tokens: "app.usage.in+app.usage.out" },
  };
  expect(await replayed(`${line}\n${line.slice(0, -5)}`, policy, options)).toMatchObject({
    refused_accounts: [{ account: "acme", by: { it: 1 } }],
    limits: [{ peak_by: V4 }, { peak: 22 }],
    doubtful_lines: [{ lines: [2] }],
  });
});

test("Caddy's other loggers are left out, however many lines come before the first request", async () => {
  const started = Array(600).fill({ ts: 1, logger: "tls", msg: "x".repeat(200) });
  const requests = ["http.log.error.log0", "http.log.access.log0"].map((logger) =>
    caddy({ remote_ip: V4 }, { logger }),
  );
  expect(await replayed(json(...started, ...requests), POLICY)).toMatchObject({ ...oneRequestBy(V4), left_out: 601 });
});

test.each([
  ["WorkerSubrequest", false, true],
  ["ClientRequestSource", "eyeball", "edgeWorkerFetch"],
  ["ClientRequestSource", "orangeToOrange", "edgeWorkerCacheAPI"],
  ["ParentRayID", "00", "8a1b2c3d4e5f6071"],
])("Logpush's subrequests are left out by %s, in JSON and CSV", async (field, client, worker) => {
  const records = [logpush({ [field]: client }), logpush({ [field]: worker })];
  for (const log of [json(...records), [Object.keys(records[0]), ...records.map(Object.values)].join("\n")])
    expect(await replayed(log, POLICY)).toMatchObject({
      ...oneRequestBy(V4),
      left_out: 1,
      left_out_lines: [{ message: expect.stringContaining("subrequest") }],
    });
});

test("a Logpush job that does not mark subrequests is told which field to add", async () => {
  expect((await replayed(json(logpush()), POLICY)).assumptions.join()).toContain("WorkerSubrequest");
});

test("options give the method and path that a table lacks", async () => {
  const log = `time,account,a\n${T},acme,1`;
  expect(await replayed(log, POLICY, { method: "post", path: "/a?n=7" })).toMatchObject(oneRequestBy("acme"));
  expect(await replayed(log, policyOf(POLICY.limits, { paths: ["/a"] }), { path: "/a" })).toMatchObject(
    oneRequestBy("acme"),
  );
  await expect(replayed(log, POLICY, { method: "verb" })).rejects.toThrow('no column "verb"');
});

test.each([
  [
    "Traefik",
    {
      ...{
        ClientAddr: "10.0.0.1:4000",
        ClientPort: "4000",
        ClientHost: `${V4}, 10.0.0.1`,
        ClientUsername: "-",
        Duration: 9e9,
      },
      ...{ DownstreamStatus: 404, OriginStatus: 0, RequestMethod: "POST", RequestPath: "/a?n=7" },
      ...{ StartUTC: "2024-03-15T10:00:00.000123456Z", time: "2024-03-15T11:00:09+01:00" },
    },
    "DownstreamStatus",
  ],
  [
    "Traefik with few fields",
    { ClientAddr: `${V4}:4000`, OriginStatus: 200, RequestMethod: "POST", RequestPath: "/a?n=7", time: FROM },
    "OriginStatus",
  ],
  [
    "Envoy",
    { start_time: FROM, downstream_remote_address: `${V4}:4000`, method: "POST", path: "/a?n=7", response_code: 200 },
    "response_code",
  ],
  [
    "Kong",
    { started_at: T, client_ip: V4, request: { method: "POST", uri: "/a?n=7" }, response: { status: 200 } },
    "response.status",
  ],
  [
    "the Elastic Common Schema",
    {
      ...{ "@timestamp": FROM, source: { ip: V4 }, url: { path: "/a", query: "n=7" } },
      http: { request: { method: "POST" }, response: { status_code: 200 } },
    },
    "http.response.status_code",
  ],
  [
    "API Gateway",
    { requestTime: "15/Mar/2024:10:00:00 +0000", ip: V4, httpMethod: "POST", path: "/a?n=7", status: "200" },
    "status",
  ],
])("a JSON log of %s gives the client, the start, the request and the status", async (_, record, status) => {
  expect(await replayed(json(record), POLICY)).toMatchObject({ ...oneRequestBy(V4), columns: { status } });
});
