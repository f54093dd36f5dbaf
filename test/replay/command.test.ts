import { readFile, symlink } from "node:fs/promises";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { fileOf } from "../cli/operator.ts";
import { esclusa } from "../support/command.ts";
import { csvOf, policyOf, T, TWO_A_MINUTE } from "./logs.ts";

const NAME = "<img src=x>\x1b[2J";

async function command() {
  const rows = [0, 1, 2, 3, "soon"].map((step) => ({ at: step === "soon" ? step : T + step, who: NAME }));
  const log = await fileOf(csvOf(rows));
  const policy = await fileOf(JSON.stringify(TWO_A_MINUTE), "two.json");
  return ["replay", log, "--policy", policy, "--time", "at", "--account", "who"];
}

test("--json prints the counts, and --compare sets a second policy beside them", async () => {
  const three = policyOf({ rate: { type: "sliding-window", limit: 3, window: "1m" } });
  const { stdout } = await esclusa([
    ...(await command()),
    "--compare",
    await fileOf(JSON.stringify(three), "3.json"),
    "--json",
  ]);
  expect(JSON.parse(stdout)).toMatchObject({
    requests: 4,
    admitted: 2,
    refused: 2,
    skipped: 1,
    compare: { refused: 1, newly_admitted: 1, newly_refused: 0 },
  });
});

test("in the terminal and on the page, a log's text stays text", async () => {
  const file = await fileOf("", "report.html");
  const { stdout } = await esclusa([...(await command()), "--html", file]);
  expect(stdout).toMatch(/rate +2 requests\/1m +2 +4 +4/);
  expect(stdout).toMatch(/<img src=x>\\u001b\[2J +4 +2 +rate +2024-03-15 10:00:00 +2024-03-15 10:00:00/);
  expect(stdout).toMatch(/the time cannot be read.*\(line 6\)/);
  expect(stdout).not.toContain("\x1b");
  const page = await readFile(file, "utf8");
  expect(page).toContain("&lt;img src=x&gt;");
  expect(page).toContain("4 requests, 2 refused");
  expect(page).not.toMatch(/<img|<script|<link|https?:/);
});

test("the report never overwrites the log", async () => {
  const args = await command();
  expect(await esclusa([...args, "--html", args[1]])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("overwrite"),
  });
});

test("--html makes its folder, and names what is in the way before it reads the log", async () => {
  const args = await command();
  const folder = dirname(args[1]);
  const file = join(folder, "new/deeper/report.html");
  expect(await esclusa([...args, "--html", file])).toMatchObject({ code: 0 });
  expect(await readFile(file, "utf8")).toContain("1 line skipped");
  await symlink(args[1], join(folder, "link.html"));
  for (const [html, cause] of [
    [join(args[1], "report.html"), "a file is in the way"],
    [join(folder, "new"), "not a plain file"],
    [join(folder, "link.html"), "overwrite"],
  ])
    expect(await esclusa([...args, "--html", html])).toMatchObject({
      code: 1,
      stdout: "",
      stderr: expect.stringContaining(cause),
    });
});

test("--compare lists the accounts that the change hurts first, with each policy's own figures", async () => {
  const calls = (account, count) => Array.from({ length: count }, (_, step) => ({ time: T + step * 1000, account }));
  const heavy = Array.from({ length: 60 }, (_, index) => calls(`heavy-${index}`, 9));
  const log = await fileOf(csvOf([...heavy.flat(), ...calls("light", 2)]));
  const one = policyOf({ strict: { type: "sliding-window", limit: 1, window: "1m" } });
  const [old, next] = [
    await fileOf(JSON.stringify(TWO_A_MINUTE), "old.json"),
    await fileOf(JSON.stringify(one), "new.json"),
  ];
  const { stdout } = await esclusa(["replay", log, "--policy", old, "--compare", next]);
  expect(stdout.split(/^Account +Policy.*\n/m)[1].split("\n", 4)).toEqual([
    expect.stringMatching(/^light +\S*old.json +2 +0 *$/),
    expect.stringMatching(/^light +\S*new.json +2 +1 +strict +2024-03-15 10:00:01/),
    expect.stringMatching(/^heavy-0 +\S*old.json +9 +7 +rate +2024-03-15 10:00:02/),
    expect.stringMatching(/^heavy-0 +\S*new.json +9 +8 +strict +2024-03-15 10:00:01/),
  ]);
});
