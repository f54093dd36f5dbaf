import { beforeEach, expect, test } from "vitest";
import { defaultPolicy, sharedGateway, T0 } from "../support/gateway.ts";
import { ADMIN_TOKEN, race } from "../support/http.ts";
import { visitorOf } from "./visitor.ts";

const PROXY = "198.51.100.1";
const SETTLE_TOKEN = "test-settle-token";

const gateway = sharedGateway(`trusted_proxies = ["${PROXY}"]\n${defaultPolicy}`, { variables: { SETTLE_TOKEN } });
beforeEach(() => gateway.clock(T0));

const from = (address) => ({ "CF-Connecting-IP": address });
const signIn = (headers, credential, path = "/operator/sign-in") =>
  visitorOf(gateway, headers).post(path, { credential });
const call = (headers, token) =>
  gateway.call("/_esclusa/policy", { headers: { ...headers, ...(token && { Authorization: `Bearer ${token}` }) } });

test("past ten wrong tokens, sign-in confirms not even the right one to that address", async () => {
  const guesser = from("192.0.2.1");
  expect(await race(30, (index) => signIn(guesser, `guess-${index}`))).toEqual({ 401: 10, 429: 20 });
  for (const credential of ["wrong", ADMIN_TOKEN]) {
    const { status, headers, words } = await signIn(guesser, credential);
    expect({ status, wait: headers["retry-after"], cookie: headers["set-cookie"], words }).toEqual({
      status: 429,
      wait: "60",
      cookie: undefined,
      words: expect.stringContaining("Too many wrong tokens have come from this address. Try again in 60 seconds."),
    });
  }
  expect({
    elsewhere: (await signIn(from("192.0.2.2"), ADMIN_TOKEN)).status,
    api: (await call(guesser, ADMIN_TOKEN)).status,
  }).toEqual({ elsewhere: 303, api: 200 });
  await gateway.clock(T0 + 60_000);
  expect((await signIn(guesser, ADMIN_TOKEN)).status).toBe(303);
});

test("the admin API has an allowance of its own, which the right token neither spends nor refills", async () => {
  const guesser = from("192.0.2.3");
  expect(await race(9, (index) => call(guesser, `guess-${index}`))).toEqual({ 401: 9 });
  expect(await race(40, () => call(guesser, ADMIN_TOKEN))).toEqual({ 200: 40 });
  expect(await race(20, (index) => call(guesser, `more-${index}`))).toEqual({ 401: 1, 429: 19 });
  expect(await call(guesser, ADMIN_TOKEN)).toMatchObject({
    status: 429,
    headers: { "retry-after": "60" },
    body: { error: "Too many wrong tokens have come from this address." },
  });
  const settlement = { body: {}, headers: { ...guesser, Authorization: `Bearer ${SETTLE_TOKEN}` } };
  expect({
    settling: (await gateway.call("/_esclusa/accounts/a/settlements", settlement)).status,
    console: (await signIn(guesser, ADMIN_TOKEN)).status,
  }).toEqual({ settling: 429, console: 303 });
});

test("a script that repeats a stale token, or sends none, does not lock out its neighbour", async () => {
  const office = from("192.0.2.4");
  expect(await race(60, (index) => call(office, index % 2 ? "stale" : undefined))).toEqual({ 401: 60 });
  expect((await call(office, ADMIN_TOKEN)).status).toBe(200);
});

test.each([
  ["sign-in", signIn, 303],
  ["the admin API", call, 200],
])("%s takes X-Forwarded-For only from a trusted proxy, and counts an IPv6 site as one", async (_, send, success) => {
  const via = (peer, client) => ({ ...from(peer), "X-Forwarded-For": client });
  expect(await race(12, (index) => send(via("192.0.2.5", `203.0.113.${index}`), `guess-${index}`))).toEqual({
    401: 10,
    429: 2,
  });
  await race(10, (index) => send(via(PROXY, "203.0.113.1"), `guess-${index}`));
  expect({
    guesser: (await send(via(PROXY, "203.0.113.1"), ADMIN_TOKEN)).status,
    neighbour: (await send(via(PROXY, "203.0.113.2"), ADMIN_TOKEN)).status,
  }).toEqual({ guesser: 429, neighbour: success });
  expect(await race(110, (index) => send(from(`2001:db8:1:${index}::1`), "guess"))).toEqual({ 401: 100, 429: 10 });
});

test("past its unknown keys, an address is told to wait, and a valid key still signs in", async () => {
  const { key } = await gateway.account();
  const office = from("192.0.2.6");
  expect(await race(65, (index) => signIn(office, `guess-${index}`, "/sign-in"))).toEqual({ 401: 60, 429: 5 });
  expect(await signIn(office, "another", "/sign-in")).toMatchObject({
    status: 429,
    headers: { "retry-after": "1" },
    words: expect.stringMatching(/API key Too many unknown keys .* A valid key still works\. Try again in 1 second\./),
  });
  expect((await signIn(office, key, "/sign-in")).status).toBe(303);
});
