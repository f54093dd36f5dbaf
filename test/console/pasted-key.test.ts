import { expect, test } from "vitest";
import { sharedGateway, T0 } from "../support/gateway.ts";
import { race } from "../support/http.ts";
import { customerOf, visitorOf } from "./visitor.ts";

const gateway = sharedGateway(`
identity = { headers = ["X-API-Key", "X-Token"] }
routes = [{ paths = ["/*"], limits = [] }]
`);
const pageFor = async (pasted) => (await (await customerOf(gateway, pasted)).get("")).words;

test.each([
  "Bearer KEY",
  "X-API-Key: KEY",
  "x-token:KEY",
  "Authorization: Bearer KEY",
  '"KEY"',
  "“KEY”",
  "\u200b ‘ KEY ’\u00a0",
  "-H 'Authorization: bearer  KEY'",
  '"X-API-Key": "KEY"',
])("a key pasted as %s signs in", async (form) => {
  const { id, key } = await gateway.account();
  expect(await pageFor(form.replace("KEY", key))).toContain(`Your limits ${id} `);
});

test("a key that a line break has split signs in", async () => {
  const { id, key } = await gateway.account();
  expect(await pageFor(`${key.slice(0, 20)} ${key.slice(20)}`)).toContain(`Your limits ${id} `);
});

test("a real key with quotes or a colon signs in to its own account", async () => {
  const keys = ["imported-key-0001", '"imported-key-0001"', "user:imported-key-0002"];
  const [plain, quoted, colon] = await Promise.all(keys.map((key) => gateway.account({ key })));
  expect(await pageFor(keys[0])).toContain(`Your limits ${plain.id} `);
  expect(await pageFor(keys[1])).toContain(`Your limits ${quoted.id} `);
  expect(await pageFor(`Bearer ${keys[2]}`)).toContain(`Your limits ${colon.id} `);
});

test("a wrong key costs one guess however it is pasted, and a good one still signs in after a flood", async () => {
  const { key } = await gateway.account();
  await gateway.clock(T0);
  const signIn = (credential) =>
    visitorOf(gateway, { "CF-Connecting-IP": "192.0.2.1" }).post("/sign-in", { credential });
  expect(await race(65, (index) => signIn(`Bearer guess-${index}`))).toEqual({ 401: 60, 429: 5 });
  await race(40, (index) => signIn(`Bearer more-${index}`));
  expect((await signIn(`Bearer ${key}`)).status).toBe(303);
});
