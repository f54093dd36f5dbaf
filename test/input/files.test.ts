import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { compilePolicy } from "../../src/policy/compile.ts";
import { KeyFile } from "../../src/tools/cli/key-import/file.ts";
import { replay } from "../../src/tools/replay/replay.ts";
import { page } from "../../src/tools/replay/report/page.ts";
import { T, TWO_A_MINUTE } from "../replay/logs.ts";
import { esclusa, scratch } from "../support/command.ts";

const SEEDED = { seed: 20261231, numRuns: 600 };
const lines = (make) => Array.from({ length: 6 }, (_, index) => make(index)).join("\n");
const access = (index, path = "/a") =>
  `192.0.2.${index % 2} - - [15/Mar/2024:11:00:0${index} +0100] "GET ${path} HTTP/1.1" 200 5 "-" "curl"`;
const junk = fc.array(
  fc.constantFrom(
    '"',
    ",",
    ";",
    "\t",
    "\n",
    "\r",
    "\\",
    "{",
    "]",
    "-",
    "9".repeat(20),
    "1e9",
    "\u0000",
    "%",
    "<script>",
    "é",
    "__proto__",
  ),
  { maxLength: 4 },
);

/** One of the samples, with a few stretches replaced. */
const damaged = (...samples) =>
  fc
    .tuple(fc.constantFrom(...samples), fc.array(fc.tuple(fc.nat(), fc.nat(12), junk), { minLength: 1, maxLength: 3 }))
    .map(([sample, edits]) =>
      edits.reduce(
        (text, [at, cut, inserted]) =>
          text.slice(0, at % sample.length) + inserted.join("") + text.slice((at % sample.length) + cut),
        sample,
      ),
    );

/** A refusal is an error that was thrown on purpose, and not one of the language's own. */
function expectRefusal(error) {
  expect(["TypeError", "RangeError", "SyntaxError", "URIError"], error.stack).not.toContain(error.name);
}

test("a damaged log is replayed with its figures adding up, or is refused with a cause", async () => {
  const path = join(await scratch(), "log");
  const policies = [{ name: "policy", policy: compilePolicy(TWO_A_MINUTE) }];
  const logs = damaged(
    lines(access),
    `time,account,path,status\n${lines((index) => `2024-03-15 10:00:0${index},"a",/a,200`)}`,
    lines((index) => JSON.stringify({ ClientIP: "192.0.2.1", EdgeStartTimestamp: T + index, ClientRequestURI: "/a" })),
  );
  let replayed = 0;
  const property = fc.asyncProperty(logs, async (text) => {
    await writeFile(path, text);
    const report = await replay(path, policies).catch(expectRefusal);
    if (!report) return;
    replayed++;
    expect(report.admitted + report.refused).toBe(report.requests);
    expect(report.requests + report.skipped).toBeLessThanOrEqual(text.split(/[\r\n]/).length);
    expect(await page(report)).not.toMatch(/<script>|NaN/);
  });
  await fc.assert(property, SEEDED);
  expect(replayed).toBeGreaterThan(SEEDED.numRuns / 2);
});

test("a damaged key file is read, or its problems are named, and no message shows a key", async () => {
  const path = join(await scratch(), "keys.csv");
  const secret = "sk_live_0123456789abcdef";
  const property = fc.asyncProperty(
    damaged(
      `account,key,plan,credits used\n${lines((index) => `a${index},${secret}${index},pro,${index}`)}`,
      `account,key,expires,scopes,revoked\n${lines((index) => `a,${secret}${index},2027-01-1${index},read,no`)}`,
    ),
    async (text) => {
      await writeFile(path, text);
      const said = await KeyFile.read(path, { plans: ["pro"], scopes: [] }).then(
        ({ problems, columns }) => JSON.stringify([problems, columns]),
        (error) => expectRefusal(error) ?? error.message,
      );
      expect(said).not.toContain(secret);
    },
  );
  await fc.assert(property, SEEDED);
});

test("under a cap on memory, a line is read up to its limit, one past it still counts, and one with no end stops the command", async () => {
  const directory = await scratch();
  const [log, policy] = [join(directory, "log.gz"), join(directory, "policy.json")];
  await writeFile(policy, JSON.stringify(TWO_A_MINUTE));
  const withLineOf = async (length) => {
    await writeFile(log, gzipSync(`${access(0)}\n${access(1).padEnd(length, "x")}\n${access(2)}`));
    const { stdout } = await esclusa(["replay", log, "--policy", policy, "--json"], {
      env: { NODE_OPTIONS: "--max-old-space-size=96" },
      timeout: 30_000,
    });
    return JSON.parse(stdout);
  };
  for (const length of [65_536, 65_537, 655_360])
    expect(await withLineOf(length)).toMatchObject({ requests: 3, skipped: 0 });
  expect((await withLineOf(2 ** 27)).error).toContain("line 2 runs on for more than 64 MB");
});
