import { once } from "node:events";
import { readdir, readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { dirname } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { esclusa } from "../support/command.ts";
import { sharedGateway } from "../support/gateway.ts";
import { fileOf, operatorOf, POLICY } from "./operator.ts";

const EXPORT = ["usage", "export", "--from", "2100-01-01", "--to", "2100-01-31"];

const gateway = sharedGateway(POLICY);
const { run } = operatorOf(gateway);

/** The command line behind a proxy. `spoil` may answer a call for usage in the gateway's place, and tells if it did. */
async function behindProxy(spoil) {
  const proxy = createServer(async (request, response) => {
    if (request.url.includes("/usage") && spoil(response)) return;
    const { status, text } = await gateway.call(request.url, { headers: request.headers });
    response.writeHead(status).end(text);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => proxy.close());
  return operatorOf({ url: `http://127.0.0.1:${proxy.address().port}` }, esclusa);
}

test("each account that cannot be read is named, and nothing is written", async () => {
  const [good, broken] = [await gateway.account(), await gateway.account()];
  await gateway.faults({ object: broken.object, op: "usage", kind: "throw", overloaded: true });
  const named = [good.id, broken.id, "misspelt"].flatMap((id) => ["--account", id]);
  const file = await fileOf("last month");
  const outcomes = await Promise.all([run(...EXPORT, ...named), run(...EXPORT, ...named, "--output", file)]);
  const stderr = expect.stringMatching(
    new RegExp(`2 of 3 accounts.*\n  ${broken.id}: Try again.*\n  misspelt: There is no`),
  );
  expect(outcomes).toEqual(Array(2).fill({ code: 1, stdout: "", stderr }));
  expect({ text: await readFile(file, "utf8"), files: await readdir(dirname(file)) }).toEqual({
    text: "last month",
    files: ["file.csv"],
  });
}, 60_000);

test("a cut connection and a proxy's 502 are tried again", async () => {
  const { id } = await gateway.account();
  const failures = [(response) => response.destroy(), (response) => response.writeHead(502).end("Bad gateway")];
  const operator = await behindProxy((response) => failures.shift()?.(response));
  const { code, stdout } = await operator.run(...EXPORT, "--account", id);
  expect({ code, stdout, left: failures.length }).toEqual({
    code: 0,
    stdout: expect.stringContaining(`${id},0,0`),
    left: 0,
  });
});

test("it stops once every call is failing", async () => {
  let calls = 0;
  const operator = await behindProxy((response) => ++calls && response.writeHead(403).end());
  const file = await fileOf(Array.from({ length: 500 }, (_, index) => `a${index}`).join("\n"));
  const { code, stdout, stderr } = await operator.run(...EXPORT, "--accounts-file", file);
  expect({ code, stdout, stderr }).toEqual({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining(`The other ${500 - calls} accounts went untried`),
  });
  expect(calls).toBeLessThan(100);
});

test.each([
  ["\n", "names no account"],
  [Buffer.from("acme\nJosé", "latin1"), ":2: the line is not UTF-8"],
  ["acme\tpro", ":1: an account's id must be"],
])("a wrong file of accounts says why (%#)", async (contents, cause) => {
  expect(await run(...EXPORT, "--accounts-file", await fileOf(contents))).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(cause),
  });
});

test("the file of accounts is not overwritten", async () => {
  const file = await fileOf("acme");
  expect(await run(...EXPORT, "--accounts-file", file, "--output", file)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("would overwrite"),
  });
});
