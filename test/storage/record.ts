// Records a fixture of the present format: node test/storage/record.ts
import { execFile, execFileSync } from "node:child_process";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { FORMAT } from "../../src/core/store/format.ts";
import { customerOf } from "../console/visitor.ts";
import { startGateway, T0 } from "../support/gateway.ts";
import { ADMIN_TOKEN } from "../support/http.ts";
import { DEPLOYED, PUSHED, viewsOf } from "./scene.ts";

// With no secret, events are stored and never leave.
const variables = { WEBHOOK_URL: "http://127.0.0.1/" };
const FIRST = `${DEPLOYED}\nplans.orphaned = {}`;
const [source, gateway] = [await startGateway(FIRST), await startGateway(FIRST, { variables })];
const { must, call } = gateway;
const key = "live-key";
for (const each of [source, gateway]) await each.clock(T0);

// An account from a backup, and a plan that a deploy has dropped.
await source.must("POST", "/accounts/restored/keys", { key: "restored-key" });
const backup = join(source.stateDirectory, "backup");
for (const [command, { url }] of Object.entries({ backup: source, restore: gateway }))
  await promisify(execFile)(process.execPath, [
    "src/tools/cli/bin.ts",
    command,
    backup,
    "--url",
    url,
    "--token",
    ADMIN_TOKEN,
  ]);
await source.close();
await gateway.restart(DEPLOYED);
await gateway.clock(T0);
await must("POST", "/tokens", { name: "support", role: "read" });
await gateway.run("directory", { op: "noteForm", id: "sent", expiresAt: T0 + 3_600_000, note: { at: T0, fields: "" } });

// A history that has been folded, with a period that has ended and one that is open.
const daily = { name: "daily", type: "quota", per: "key", unit: "credits", limit: 5, period: "day" };
const admission = (index) => ({
  op: "admit",
  id: `wide-${index}`,
  limits: { version: 0, route: `/${index}`, definitions: [daily] },
  cost: { credits: index < 2 ? 1 : 0 },
  caller: { account: "wide", key: "only" },
});
const steps = Array.from({ length: 1100 }, (_, index) => [index === 0 ? T0 - 1 : T0, admission(index)]);
await gateway.object("account:wide", "timeline", steps);

await must("PUT", "/policy", PUSHED, { "Content-Type": "application/toml" });
await must("PATCH", "/teams/red", { overrides: { team: { limit: 450 } } });
const account = { plan: "pro", billing_day: 15, used: { credits: 40 } };
await must("POST", "/accounts/acme/keys", {
  id: "live",
  key,
  team: "red",
  region: "weur",
  overrides: { "key-daily": { limit: 900 } },
  account,
});
await must("POST", "/accounts/acme/keys", { id: "old", key: "old-key" });
await must("DELETE", "/accounts/acme/keys/old");
await must("PATCH", "/accounts/acme", { overrides: { bucket: { limit: 2000, until: T0 + 86_400_000 } } });
await must("POST", "/accounts/acme/deposits", { id: "invoice-1", amount: 1000 });
await must("POST", "/accounts/closed/keys", { key: "closed-key" });
await must("PATCH", "/accounts/closed", { suspended: true });
for (let ms = 1; ms <= 300; ms++) {
  await gateway.clock(T0 + ms);
  await call("/api", { key });
}
// Pages of paid requests, loans from more owners than the head keeps, and a lease. All of it is refunded.
for (const team of ["a", "b", "c", "d", "e"]) {
  await must("POST", "/accounts/busy/keys", { key: `busy-${team}`, team });
  await must("POST", "/accounts/busy/deposits", { id: team, amount: 100 });
  await gateway.statuses(30, "/task", { key: `busy-${team}`, headers: { "x-status": "500" } });
  await must("GET", `/teams/${team}`);
}
const leased = { name: "leased", type: "token-bucket", per: "account", unit: "requests", limit: 100, windowMs: 1000 };
const limits = { version: 0, definitions: [{ ...leased, lease: true }] };
await gateway.run("account:busy", { op: "lease", id: "lease", limits, want: { requests: 10 }, least: {} });
await customerOf(gateway, key);
// A slot whose release is lost, and a platform that has yet to hear of the tasks.
await gateway.faults({ object: "account:", op: "update", kind: "throw" });
await call("/stream", { key });
await gateway.statuses(3, "/login", { headers: { "CF-Connecting-IP": "192.0.2.1" } });
await gateway.restart(DEPLOYED);
await gateway.clock(T0 + 300);
await gateway.faults({ object: "platform", op: "report", kind: "throw" });
for (const id of ["open", "settled"]) await call("/task", { key, headers: { "x-body": JSON.stringify({ id }) } });
for (const id of ["settled", "early"])
  await must("POST", "/accounts/acme/settlements", { kind: "task", id, cost: { money: 30 } });

const name = `test/storage/format-${FORMAT}`;
await writeFile(`${name}.json`, JSON.stringify(await viewsOf(gateway), null, 2), { flag: "wx" });
await gateway.miniflare.dispose();
execFileSync("tar", [
  "-czf",
  `${name}.tar.gz`,
  "--owner=0",
  "--group=0",
  "--numeric-owner",
  "-C",
  gateway.stateDirectory,
  "do",
]);
gateway.origin.close();
