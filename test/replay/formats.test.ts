import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { wholeNumber } from "../../src/tools/table/cells.ts";
import { TimeReader } from "../../src/tools/table/time.ts";
import { policyOf, replayed, T, TWO_A_MINUTE } from "./logs.ts";

const access = (second, rest = '"GET /a HTTP/1.1" 200 5 "-" "curl"') =>
  `192.0.2.1 - - [15/Mar/2024:11:00:0${second} +0100] ${rest}`;
const logpush = (time) =>
  `{"ClientIP":"192.0.2.1","EdgeStartTimestamp":${time},"ClientRequestURI":"/a?b","ClientRequestMethod":"GET","EdgeResponseStatus":200}`;

test.each([
  ["access log", [2, 0, 1].map((second) => access(second)).join("\n")],
  ["with a virtual host", [2, 0, 1].map((second) => `example.com:443 ${access(second)}`).join("\r\n")],
  ...["nginx-1  | ", "www.example.com ", "Mar 15 10:00:00 web nginx[12]: "].map((prefix) => [
    prefix,
    [2, 0, 1].map((second) => prefix + access(second)).join("\n"),
  ]),
  [
    "titles that have the names of columns",
    `Account,Acme,Team,Red\nExported by,ops\ntime,account,team\n${[2, 0, 1].map((second) => `2024-03-15T10:00:0${second}Z,192.0.2.1,`).join("\n")}`,
  ],
  [
    "values that spell the names of columns",
    `time,account,plan,auth\n${[2, 0, 1].map((second) => `"Fri, 15 Mar 2024 10:00:0${second} GMT",192.0.2.1,team,api_key`).join("\n")}`,
  ],
  [
    "Go's times",
    `time,account\n${[2, 0, 1].map((second) => `2024-03-15 10:00:0${second} +0000 UTC,192.0.2.1`).join("\n")}`,
  ],
  ["gzipped", gzipSync([2, 0, 1].map((second) => access(second)).join("\n"))],
  ["Logpush", [logpush('"2024-03-15T10:00:02Z"'), logpush(T / 1000), logpush(`${T + 1000}999999`)].join("\n")],
  ["serial dates", "time;account\n45366,41669;192.0.2.1\n45366,41667;192.0.2.1\n45366,41668;192.0.2.1"],
  [
    "serial dates in JSON",
    [45366.41669, 45366.41667, 45366.41668].map((time) => JSON.stringify({ time, account: "192.0.2.1" })).join("\n"),
  ],
  [
    "a serial date or time in a column of its own",
    "date,time,account\n45366,10:00:02,192.0.2.1\n45366,0.416666667,192.0.2.1\n2024-03-15,0.416678241,192.0.2.1",
  ],
  ["TSV", `time\taccount\n${[2, 0, 1].map((second) => `${T + second * 1000}\t192.0.2.1`).join("\n")}`],
  [
    "a spreadsheet's",
    `\uFEFFMarch;;\r\n\r\nDate;Time; Account ID\r\n${[2, 0, 1].map((second) => `15.03.2024;10:00:0${second};"192.0.2.1"`).join("\r\n;;\r\n")}`,
  ],
])("%s, out of order", async (_, contents) => {
  expect(await replayed(contents)).toMatchObject({
    requests: 3,
    skipped: 0,
    from: "2024-03-15T10:00:00.000Z",
    to: "2024-03-15T10:00:02.000Z",
    refused_accounts: [{ account: "192.0.2.1", refused: 1 }],
  });
});

test.each([
  ["2024-03-15 10:00:00.1239999", T + 123],
  ["2024-03-15T05:00:00,5-05:00", T + 500],
  ["3/15/2024 10:00:00 PM", T + 12 * 3_600_000],
  ["15/03/24 10:00", T],
  ["Fri, 15 Mar 2024 10:00:00 GMT", T],
  ["Mar 15, 2024 @ 10:00:00.123", T + 123],
  ["Fri Mar 15 2024 11:00:00 GMT+0100 (Central European Standard Time)", T],
  ["March 15, 2024, 12:00 AM", T - 10 * 3_600_000],
  [`${T / 1000}.9999`, T + 999],
  [`${T}999`, T],
  ["45366.4166666667", T],
  ["45366,41667", T],
  ["45,366.416668090", T + 123],
  ["45366", T - 10 * 3_600_000],
  ["86400", undefined],
  ["1234.5", undefined],
  ["2024-02-30 10:00:00", undefined],
  ["2024-03-15", undefined],
  ["1.71E+12", undefined],
])("the time %s", (text, at) => expect(new TimeReader().read(text)).toBe(at));

test("a time is read alike after another of its day", () => {
  const reader = new TimeReader();
  const times = ["15T10:00:00.9999", "15T10:00:00.9999", "15T10:00:00.05", "15T24:00:00", "32T10:00:00", "32T10:00:00"];
  expect(times.map((time) => reader.read(`2024-03-${time}Z`))).toEqual([
    T + 999,
    T + 999,
    T + 50,
    undefined,
    undefined,
    undefined,
  ]);
});

test("nanoseconds are cut, not rounded", async () => {
  expect((await replayed(logpush(`${T}999999`))).from).toBe("2024-03-15T10:00:00.000Z");
});

test("a line counts if its time and request can be read, and the others are named", async () => {
  const lines = [
    access(0, '"GET /a HTTP/1.1" 200 5 "-" "cut sho'),
    access(1, '"GET /a HT'),
    access(2, `"GET /a HTTP/1.1" 200 5 "-" "\xff${"x".repeat(200_000)}"`),
    access(3, '"-" 408 0'),
    "",
    "rotated",
    access(4).replace("Mar", "Mxr"),
  ];
  const report = await replayed(Buffer.from(lines.join("\n"), "latin1"));
  expect(report).toMatchObject({ requests: 3, skipped: 3, doubtful_lines: [{ lines: [2] }] });
  expect(report.skipped_lines.flatMap(({ lines }) => lines)).toEqual([4, 6, 7]);
});

test("a line cut short spoils no other", async () => {
  const json = await replayed([logpush(T), logpush(T).slice(0, -30), '{"Client', logpush(T)].join("\n"));
  expect(json).toMatchObject({ requests: 3, skipped: 1 });
  const csv = await replayed(`time,agent\n${T},"cut\n${T},plain\n${T},"whole"\n${T},"two\nlines"\nsoon,x`);
  expect(csv).toMatchObject({ requests: 4, skipped_lines: [{ lines: [7] }], doubtful_lines: [{ lines: [2] }] });
});

test.each([
  ["12 345,00", 12_345],
  ["1.234.567", 1_234_567],
  ["1.2345E+04", 12_345],
  ["1.2E+04", undefined],
  ["0.125", undefined],
  ["1,5", undefined],
])("the number %s", (text, number) => expect(wholeNumber(text, undefined)).toBe(number));

test("lines keep their numbers across chunks, whatever their ends", async () => {
  const report = await replayed(`time,n\r\n${`${T},1\r\n`.repeat(70_000)}soon,1\r\n`);
  expect(report).toMatchObject({ requests: 70_000, skipped_lines: [{ lines: [70_002] }] });
});

const TOKENS = policyOf({ t: { type: "quota", unit: "tokens", limit: 9, period: "day" } }, { cost: { tokens: 1 } });

test.each([
  ["time\n01/02/2024 10:00", {}, /Line 2: time "01\/02\/2024 10:00".*--date-order/],
  ["time\n13/02/2027 10:00\n02/13/2027 10:00", {}, /Line 3: .*another order/],
  [`time;tokens\n${T};1.234`, {}, /Line 2: tokens "1.234".*--thousands/],
  [`time,account\n${T},1.2E+15`, {}, /Line 2: account "1.2E\+15" was rounded/],
  [`when,who\n${T},a`, {}, /--time. The log has "when", "who"/],
  [`time,who\n${T},a`, { account: "user" }, /--account: there is no column "user"/],
  [`time,n\n${T},1`, { cost: { money: "n" } }, /no limit counts money/],
  [access(0), { account: "user" }, /an access log has none/],
  ["time\nsoon", {}, /no request to replay: the time cannot be read.*\(line 2\)/],
  [Buffer.from("\uFEFFtime\n1", "utf16le"), {}, /not UTF-8/],
  [gzipSync(access(0)).subarray(0, 40), {}, /incomplete gzip/],
  [Buffer.concat([Buffer.from(`${access(0)}\n`.repeat(3)), gzipSync(access(1))]), {}, /from line 4 on.*gzip -cdf/],
  [Buffer.concat([gzipSync(access(0)), Buffer.from(access(1))]), {}, /gzip -cdf/],
  [Buffer.from("PK\x03\x04\x14\0\0\0"), {}, /Unpack it/],
  [JSON.stringify({ time: T, path: "/a" }, null, 2), {}, /JSON that spans lines/],
  ["", {}, /is empty/],
  [`time,account,team\n${T},a,red\ntime,team,account\n${T},red,a`, {}, /Lines 1 and 3 are headers/],
  [`[${logpush(T)}]`, {}, /JSON array/],
])("what cannot be read without a guess is refused (%#)", async (contents, options, message) => {
  await expect(replayed(contents, TOKENS, options)).rejects.toThrow(message);
});

test("options settle what is ambiguous", async () => {
  const options = { time: "When", dateOrder: "dmy", thousands: "." };
  const report = await replayed("when;tokens\n01/02/2024 10:00;1.234\n01/02/2024 10:01;n/a", TOKENS, options);
  expect(report).toMatchObject({
    from: "2024-02-01T10:00:00.000Z",
    limits: [{ peak: 1235 }],
    doubtful_lines: [{ lines: [3] }],
  });
  expect((await replayed(`time,who\n${T},a\n${T},b`, TWO_A_MINUTE, { account: "who" })).accounts).toBe(2);
});

test("a stray line of JSON does not change a log's format, and preflights cost nothing", async () => {
  const preflight = access(0, '"OPTIONS /a HTTP/1.1" 204 0');
  const log = ['{"level":"info","time":"2024-03-15T10:00:00Z"}', preflight, preflight, access(1), access(2)].join("\n");
  expect(await replayed(log, { ...TWO_A_MINUTE, cors: { origins: ["*"] } })).toMatchObject({
    requests: 4,
    refused: 0,
    skipped: 1,
  });
});

describe("exports that were joined", () => {
  const row = "2024-03-15T10:00:00Z,acme";

  test("each may have a title that spells the names of columns", async () => {
    const first = ["Account,Acme,Time,Last 24 hours", "Exported by,ops", "time,account", row];
    const second = ["Account,Acme,Date,March 2024", "time,account", row, row];
    expect(await replayed([...first, ...second].join("\n"))).toMatchObject({ requests: 3, skipped: 1 });
  });

  test.each([
    ["start_time,account,status", "45366.5,acme,200", "time,account,team,status", `${row},red,200`],
    ["time,account,team,p50/p95/p99", `${row},red,`, "time,team,account,p50/p95/p99", `${row},red,`],
  ])("other columns than %s stop the replay", async (...lines) => {
    await expect(replayed(lines.join("\n"))).rejects.toThrow("Lines 1 and 3 are headers with different columns");
  });
});
