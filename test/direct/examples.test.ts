import { once } from "node:events";
import { cp, mkdir, symlink, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { createTestHarness } from "wrangler";
import WebSocket from "ws";
import { run, scratch } from "../support/command.ts";

/** A copy of an example, in which `esclusa` is the sources. test/package tries the built package. */
async function copyOf(example) {
  const directory = await scratch();
  await cp(join("examples", example), directory, { recursive: true, filter: (path) => !path.includes("node_modules") });
  const library = await scratch();
  await symlink(resolve("src"), join(library, "src"));
  const exports = { ".": "./src/index.ts", "./admin": "./src/admin/admin.ts", "./testing": "./src/testing/testing.ts" };
  await writeFile(join(library, "package.json"), JSON.stringify({ type: "module", exports }));
  await mkdir(join(directory, "node_modules"));
  await symlink(library, join(directory, "node_modules/esclusa"));
  if (example === "hono-app") await symlink(resolve("node_modules/hono"), join(directory, "node_modules/hono"));
  return directory;
}

async function start(name, vars) {
  const worker = createTestHarness({
    workers: [{ configPath: join(await copyOf("direct"), name, "wrangler.toml"), vars }],
  });
  onTestFinished(() => worker.close());
  return (await worker.listen()).url;
}

test("the Worker with no Hono counts only the emails that it delivers", async () => {
  const url = await start("emails");
  const statuses = [];
  for (const to of ["nobody", "nobody", "a@b", "a@b", "a@b", "a@b"])
    statuses.push((await fetch(new URL(`/?to=${to}`, url), { headers: { "X-Account": "acme" } })).status);
  expect(statuses).toEqual([200, 200, 200, 200, 200, 429]);
});

test("the queue consumer delivers each message once, and never more than 5 in a second", async () => {
  const calls = [];
  const provider = createServer(async (request, response) => {
    calls.push({ at: Date.now(), text: await text(request) });
    response.end();
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void provider.close());
  await once(provider, "listening");
  const url = await start("queue", { PROVIDER_URL: `http://127.0.0.1:${provider.address().port}/` });
  const texts = Array.from({ length: 12 }, (_, index) => `message ${index}`);
  await fetch(url, { method: "POST", body: JSON.stringify(texts) });
  await expect.poll(() => calls.map((call) => call.text).sort()).toEqual(texts.sort());
  const times = calls.map(({ at }) => at).sort();
  expect(times.slice(5).filter((at, index) => at - times[index] < 1000)).toEqual([]);
});

test("the chat refuses a user's sixth message, on whichever socket", async () => {
  const url = await start("chat");
  const sockets = [1, 2].map(() => new WebSocket(`ws://${url.host}/?user=ana`));
  onTestFinished(() => sockets.forEach((socket) => void socket.terminate()));
  await Promise.all(sockets.map((socket) => once(socket, "open")));
  const answers = [];
  for (let sent = 0; sent < 6; sent++) {
    sockets[sent % 2].send("hello");
    answers.push(JSON.parse((await once(sockets[sent % 2], "message"))[0]));
  }
  expect(answers).toEqual([
    ...Array(5).fill({ echo: "hello" }),
    { error: "rate_limit_exceeded", retryAfterMs: expect.any(Number) },
  ]);
});

test.each([
  ["direct", 2],
  ["hono-app", 1],
])("the tests of the %s example pass in plain Node", async (example, count) => {
  const { code, stdout } = await run(process.execPath, ["--test", "--test-reporter=tap"], {
    cwd: await copyOf(example),
  });
  expect({ code, stdout }).toEqual({ code: 0, stdout: expect.stringContaining(`# pass ${count}\n`) });
});

test("an open job, an unread response and an alarm do not keep Node alive", async () => {
  const script = `import { createLimiter, esclusa } from "esclusa";
    import { memoryNamespace } from "esclusa/testing";
    import { Hono } from "hono";
    const limits = { slot: { type: "concurrency", limit: 2 } };
    const policy = { limits, routes: [{ paths: ["/*"], limits: ["slot"] }] };
    const LIMITER = memoryNamespace();
    const app = new Hono().use(esclusa({ policy, account: () => "a" })).get("/", (c) => c.text("ok"));
    const { ok } = await createLimiter(policy, { namespace: LIMITER }).reserve("slot", "a");
    const { status } = await app.request("/", {}, { LIMITER });
    console.log(JSON.stringify({ ok, status }));`;
  const options = { cwd: await copyOf("hono-app"), timeout: 30_000 };
  expect(await run(process.execPath, ["--input-type=module", "--eval", script], options)).toMatchObject({
    code: 0,
    stdout: '{"ok":true,"status":200}\n',
  });
});
