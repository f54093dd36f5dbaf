import { symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { esclusa, scratch, serve } from "../support/command.ts";
import { tally } from "../support/http.ts";

test("a second gateway on the same state refuses to start, however the folder is named", async () => {
  const cwd = await scratch();
  const state = join(cwd, "state");
  const first = await serve(["--state", state, "--json"]);
  await symlink(state, join(cwd, "link"));
  for (const spelling of [state, "./other/../state/", "link"]) {
    expect(await esclusa(["serve", "--port", "0", "--state", spelling], { cwd, timeout: 20_000 })).toEqual({
      code: 1,
      stdout: "",
      stderr: expect.stringMatching(/^esclusa: Another esclusa serve is using the state folder .*--state\n$/),
    });
  }
  expect((await first.call("/hello", await first.account())).status).toBe(200);
});

test("of four gateways that start at once on one state, one runs", async () => {
  const args = ["--state", join(await scratch(), "new"), "--json"];
  const start = () =>
    serve(args).then(
      () => "running",
      ({ message }) => (message.includes("Another esclusa serve") ? "refused" : message),
    );
  expect(tally(await Promise.all(Array.from({ length: 4 }, start)))).toEqual({ running: 1, refused: 3 });
});

test("SIGKILL of serve alone ends workerd too, and frees the state and the port", async () => {
  const args = ["--state", await scratch(), "--json"];
  const first = await serve(args);
  const { key } = await first.account();
  process.kill(first.pid, "SIGKILL");
  await first.closed;
  const second = await serve([...args, "--port", new URL(first.url).port]);
  const { status } = await second.call("/hello", { key });
  expect({ url: second.url, status }).toEqual({ url: first.url, status: 200 });
});

test("a state folder that cannot be made is named", async () => {
  const file = join(await scratch(), "file");
  await writeFile(file, "");
  expect(await esclusa(["serve", "--port", "0", "--state", file])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`The state folder ${file} cannot be used`),
  });
});
