import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { sharedGateway } from "../support/gateway.ts";

const AWKWARD = '/a"b/:id{\\d+}';
const gateway = sharedGateway({
  limits: {
    calls: { type: "sliding-window", limit: 5, window: "1h" },
    trial: { type: "quota", limit: 1, period: "day", shadow: true },
    origin: { type: "fair-share", limit: 100, window: "1s" },
  },
  routes: [{ paths: [AWKWARD, "/api"], limits: ["calls", "trial", "origin"] }],
});

beforeAll(async () => {
  await gateway.statuses(8, "/api", await gateway.account());
  await vi.waitUntil(async () => (await gateway.must("GET", "/traffic")).refused.rate_limit_exceeded === 3, 15_000);
});

test("promtool finds nothing wrong with the metrics", async () => {
  const { text } = await gateway.admin("GET", "/metrics");
  const { error, status, stderr } = spawnSync("promtool", ["check", "metrics"], { input: text, encoding: "utf8" });
  expect({ error, status, stderr }).toEqual({ status: 0, stderr: "" });
});

test("Prometheus scrapes them with a token of the role read", async () => {
  const directory = await mkdtemp(join(tmpdir(), "esclusa-"));
  const { token } = await gateway.must("POST", "/tokens", { name: "prometheus", role: "read" });
  const job = {
    job_name: "esclusa",
    scrape_interval: "1s",
    metrics_path: "/_esclusa/metrics",
    authorization: { credentials: token },
    static_configs: [{ targets: [new URL(gateway.url).host] }],
  };
  await writeFile(join(directory, "config.yml"), JSON.stringify({ scrape_configs: [job] }));
  const options = ["--config.file=config.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0"];
  const server = spawn("prometheus", options, { cwd: directory, stdio: ["ignore", "ignore", "pipe"] });
  onTestFinished(async () => {
    server.kill();
    await once(server, "exit");
    await rm(directory, { recursive: true });
  });
  let address;
  createInterface(server.stderr).on("line", (line) => {
    address ??= /Listening on.*address=(\S+)/.exec(line)?.[1];
  });
  await expect.poll(() => address).toBeDefined();
  const query = async (expression) => {
    const { data } = await (
      await fetch(`http://${address}/api/v1/query?query=${encodeURIComponent(expression)}`)
    ).json();
    return data.result.map(({ metric, value }) => ({ ...metric, value: Number(value[1]) }));
  };

  await expect.poll(() => query("sum(esclusa_requests_total)"), { timeout: 30_000 }).toEqual([{ value: 8 }]);
  expect(await query('esclusa_route_decisions_total{outcome="refused"}')).toMatchObject([
    { route: `* ${AWKWARD} /api`, value: 3 },
  ]);
  const [median] = await query("histogram_quantile(0.5, esclusa_origin_duration_seconds_bucket)");
  expect(median.value).toBeGreaterThan(0);
  expect(await query("esclusa_fair_share_allowed")).toMatchObject([{ limit: "origin", value: 100 }]);
});
