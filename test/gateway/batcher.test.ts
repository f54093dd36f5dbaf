import { expect, test } from "vitest";
import { Batcher } from "../../src/limiter/batcher.ts";
import { tally } from "../support/http.ts";

/** Lanes whose calls the test answers by hand. */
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
  const [hung, dropped] = await Promise.all([ask("hung", 40), ask("dropped", 20)]);
  expect([hung.unsent, dropped.unsent]).toEqual([undefined, true]);
  await new Promise((resolve) => setTimeout(resolve, 5));
  const next = ask("next");
  calls[1].resolve(["answered"]);
  expect([calls[1].commands, await next]).toEqual([["next"], "answered"]);
});
