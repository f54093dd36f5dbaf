import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { Batcher } from "../../src/edge/batcher.ts";
import { LoadGauge } from "../../src/objects/limiter/load-gauge.ts";
import { tally } from "../support/http.ts";

/** A batcher whose calls the test answers by hand. */
function manual() {
  const batcher = new Batcher(() => {});
  const calls = [];
  const send = (commands) => {
    calls.push({ commands, ...Promise.withResolvers() });
    return calls.at(-1).promise;
  };
  return { calls, ask: (command, timeoutMs = 30_000, object = "a") => batcher.send(object, command, timeoutMs, send) };
}

test("a lone command leaves at once, those behind it go in one call, and other objects do not wait", async () => {
  const { calls, ask } = manual();
  const answers = [ask(1), ask(2), ask(3), ask(4, 30_000, "b")];
  expect(calls.map(({ commands }) => commands)).toEqual([[1], [4]]);
  calls[0].reject(new Error("lost"));
  await expect.poll(() => calls[2]?.commands).toEqual([2, 3]);
  calls[1].resolve(["four"]);
  calls[2].resolve(["two", "three"]);
  expect(await Promise.all(answers)).toMatchObject([{ outcome: "unavailable", cause: "lost" }, "two", "three", "four"]);
});

test("a full queue refuses at once as overloaded, and the rest drain in batches of bounded size", async () => {
  const { calls, ask } = manual();
  const answers = Array.from({ length: 5000 }, (_, index) => ask(index));
  expect(await answers.at(-1)).toMatchObject({ outcome: "unavailable", overloaded: true, unsent: true });
  for (let index = 0; index < 17; index++) {
    await expect.poll(() => calls.length, { interval: 1 }).toBe(index + 1);
    calls[index].resolve(calls[index].commands.map(() => ({ outcome: "done" })));
  }
  expect(tally((await Promise.all(answers)).map(({ outcome }) => outcome))).toEqual({ done: 4097, unavailable: 903 });
  expect(Math.max(...calls.map(({ commands }) => commands.length))).toBe(256);
});

test("a command past its deadline is never sent, and a call that hangs does not block the next", async () => {
  const { calls, ask } = manual();
  const [hung, dropped] = await Promise.all([ask("hung", 40), ask("dropped", 1)]);
  expect([hung.unsent, dropped.unsent]).toEqual([undefined, true]);
  await sleep(5);
  const next = ask("next");
  calls[1].resolve(["answered"]);
  expect([calls[1].commands, await next]).toEqual([["next"], "answered"]);
});

test("a command does not wait for the answer to the call ahead, up to a number of calls in flight", async () => {
  const { calls, ask } = manual();
  for (let sent = 1; sent <= 16; sent++) {
    void ask(sent);
    await expect.poll(() => calls.length, { interval: 1 }).toBe(sent);
  }
  void ask(17);
  await sleep(50);
  void ask(18);
  expect(calls.length).toBe(16);
  calls[0].resolve(["one"]);
  await expect.poll(() => calls[16]?.commands).toEqual([17, 18]);
});

test("while a call is in flight, the next waits for as many commands as a busy object has asked for", async () => {
  const { calls, ask } = manual();
  const [first] = [ask(1), ask(2)];
  await expect.poll(() => calls.length).toBe(2);
  calls[0].resolve(["one", 3]);
  expect(await first).toBe("one");
  for (const command of [3, 4, 5]) {
    expect(calls.length).toBe(2);
    void ask(command);
    await sleep(30);
  }
  await expect.poll(() => calls[2]?.commands).toEqual([3, 4, 5]);
});

test("an object asks for batches only while its commands would be too many calls", () => {
  const gauge = new LoadGauge();
  const after = (perSecond, from) =>
    Array.from({ length: perSecond }, (_, index) => gauge.batchSize(1, from + (index * 1000) / perSecond)).at(-1);
  expect([after(300, 1000), after(3000, 2000), after(20, 3000)]).toEqual([1, 8, 1]);
});

test("once an object has said that it is overloaded, a lone timeout in any lane is overload too", async () => {
  const batcher = new Batcher(() => {});
  const hang = (lane) => batcher.send("a", 1, 1, () => new Promise(() => {}), lane);
  expect((await hang()).overloaded).toBe(false);
  await batcher.send("a", 1, 1000, () => Promise.reject(Object.assign(new Error("busy"), { overloaded: true })));
  expect((await hang("shared ")).overloaded).toBe(true);
});
