import { spawnSync } from "node:child_process";
import { mkdtempDisposable, readFile, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { printTable } from "./load.ts";

const LINES = 1_000_000;
const START = Date.UTC(2026, 10, 5);
const PEAK_MEMORY = 'data:text/javascript,process.on("exit",()=>console.error(process.resourceUsage().maxRSS))';

/** Spreads the line numbers over a range, the same way on every run. */
const scatter = (line, range) => ((line * 2654435761) % 4294967296) % range;
const address = (number) => `10.${number >> 16}.${(number >> 8) & 255}.${number & 255}`;
const timeOf = (line) => new Date(START + Math.floor(line * 86.4)).toISOString();

const access = (clients) => (line) =>
  `${address(scatter(line, clients))} - - [05/Nov/2026:${timeOf(line).slice(11, 19)} +0000] "GET /items/${line % 5000} HTTP/1.1" 200 512 "-" "curl/8.5.0"`;
const csv = (line) => `${line === 0 ? "time,tokens\n" : ""}${timeOf(scatter(line, LINES))},${1 + (line % 4000)}`;
const logpush = (line) =>
  JSON.stringify({
    ClientIP: address(line),
    ClientRequestMethod: "GET",
    ClientRequestURI: "/items",
    EdgeResponseStatus: 200,
    EdgeStartTimestamp: timeOf(line),
  });
const caddy = (line) =>
  JSON.stringify({
    ts: Date.parse(timeOf(line)) / 1000,
    logger: "http.log.access",
    request: { remote_ip: address(scatter(line, 100_000)), method: "GET", uri: "/items" },
    status: 200,
  });
const w3c = (line) =>
  `${line === 0 ? "#Fields: date time c-ip cs-method cs-uri-stem cs-uri-query sc-status\n" : ""}2026-11-05 ${timeOf(line).slice(11, 19)} ${address(scatter(line, 100_000))} GET /items - 200`;
const balancer = (line) =>
  `https ${timeOf(line)} app/api/1 ${address(scatter(line, 100_000))}:4000 10.0.0.1:80 0.001 0.002 0.000 200 200 90 512 "GET https://example.com:443/items HTTP/1.1" "curl/8.5.0" - - - "-" "-" "-" 0 ${timeOf(line)}`;

const policyOf = (
  limits,
  cost = "",
) => `routes = [{ paths = ["/*"], limits = ${JSON.stringify(Object.keys(limits))} ${cost} }]
  ${Object.entries(limits)
    .map(([name, limit]) => `limits.${name} = { ${limit} }`)
    .join("\n")}`;
const window = 'type = "sliding-window", limit = 60, window = "1m"';
const platform = 'type = "quota", per = "platform", limit = 900_000, period = "day"';
const tokens = 'type = "token-bucket", unit = "tokens", limit = 1_000_000, window = "1m"';

/** The wall time and peak memory of the whole command, on a million generated lines over one day. */
export async function replay() {
  await using directory = await mkdtempDisposable(join(tmpdir(), "esclusa-bench-"));
  const [log, policyFile] = [join(directory.path, "log"), join(directory.path, "policy.toml")];
  const usual = await readFile("policy.toml", "utf8");
  const rows = [];
  for (const [Log, makeLine, Limits, policy] of [
    ["Access log, one address", access(1), "The default policy", usual],
    ["Access log, 100,000 addresses", access(100_000), "The default policy", usual],
    [
      "Access log, 100,000 addresses",
      access(100_000),
      "A window, and a finite platform quota",
      policyOf({ window, platform }),
    ],
    [
      "CSV out of order, one account",
      csv,
      "A window, and a bucket of tokens",
      policyOf({ window, tokens }, ', cost = { tokens = { json = "/n" } }'),
    ],
    ["Logpush, a new address on each line", logpush, "A window", policyOf({ window })],
    ["Caddy, 100,000 addresses", caddy, "A window", policyOf({ window })],
    ["W3C extended, 100,000 addresses", w3c, "A window", policyOf({ window })],
    ["AWS load balancer, 100,000 addresses", balancer, "A window", policyOf({ window })],
  ]) {
    await writeFile(log, Array.from({ length: LINES }, (_, line) => makeLine(line)).join("\n"));
    await writeFile(policyFile, policy);
    const started = performance.now();
    const args = ["--import", PEAK_MEMORY, "src/tools/cli/bin.ts", "replay", log, "--policy", policyFile, "--json"];
    const { stdout, stderr } = spawnSync(process.execPath, args, { encoding: "utf8", maxBuffer: 2 ** 28 });
    const seconds = (performance.now() - started) / 1000;
    if (JSON.parse(stdout).requests !== LINES) throw new Error(stdout.slice(0, 500));
    rows.push({
      Log,
      Limits,
      Time: `${seconds.toFixed(1)} s`,
      Memory: `${Math.round(stderr.trim().split("\n").at(-1) / 1000)} MB`,
    });
  }
  printTable("Replaying a million lines", rows);
}
