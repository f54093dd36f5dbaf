import { setTimeout as sleep } from "node:timers/promises";
import { ADMIN_TOKEN, clientOf } from "../../test/support/http.ts";
import { arrivals } from "../arrivals.ts";
import { median } from "../load.ts";
import { startWorld } from "../world.ts";
import { REPORT_COST, startOrigin } from "./origin.ts";

export const LIMIT = 180;
const ISOLATES = 8;
const GUARDS = {
  bucket: { type: "token-bucket", per: "platform", unit: "work", limit: LIMIT, window: "1s" },
  share: { type: "fair-share", unit: "work", limit: LIMIT, window: "1s", slow: "500ms" },
};

const policyOf = (guard) => ({
  limits: { own: { type: "token-bucket", limit: 1000, window: "1s" }, origin: GUARDS[guard] },
  plans: { double: guard === "share" ? { origin: { weight: 2 } } : {} },
  routes: [
    { paths: ["/report"], limits: ["own", "origin"], cost: { work: REPORT_COST } },
    { paths: ["/*"], limits: ["own", "origin"], cost: { work: 1 } },
  ],
});

/** A gateway of eight distant isolates before the origin, with these accounts. `plans` has the plans of some. */
export async function startStage(guard, accounts, plans = {}) {
  await using stack = new AsyncDisposableStack();
  const origin = stack.use(await startOrigin());
  const variables = { ORIGIN: origin.url, ADMIN_TOKEN };
  const settings = { isolates: ISOLATES, policy: policyOf(guard), variables };
  const world = stack.use(await startWorld("bench/workers/distant-gateway.ts", settings));
  const { must } = clientOf(() => world.urls[0]);
  const left = accounts.values();
  const addAccounts = async () => {
    for (const key of left) await must("POST", `/accounts/${key}/keys`, { key, account: { plan: plans[key] } });
  };
  await Promise.all(Array.from({ length: 50 }, addAccounts));
  // An isolate's first call also loads the policy, and its first with a key looks that up.
  for (const key of accounts.slice(0, 25))
    await Promise.all(world.urls.map((url) => clientOf(() => url).call("/quick", { key })));
  await sleep(1500);
  const running = stack.move();
  return { origin, world, [Symbol.asyncDispose]: () => running.disposeAsync() };
}

/**
 * Sends each crowd's calls between its seconds `from` and `to`, and runs each of `events` at its second. Gives a
 * function for the figures of any span.
 */
export async function play({ origin, world }, crowds, events = []) {
  const started = performance.now();
  const send = async ({ name, keys, path = "/quick", perSecond, from = 0, to }, index) => {
    await sleep(from * 1000);
    const answers = await arrivals({ urls: world.urls, path, keys, perSecond, seconds: to - from, seed: index + 1 });
    return answers.map((answer) => ({ ...answer, name, s: from + answer.at / 1000 }));
  };
  const happening = events.map(([s, change]) => sleep(s * 1000).then(change));
  const [answers] = await Promise.all([Promise.all(crowds.map(send)).then((all) => all.flat()), ...happening]);
  return (from, to) => {
    const received = origin.calls.filter(({ at }) => at - started >= from * 1000 && at - started < to * 1000);
    const perSecond = (test) => received.filter(test).reduce((sum, { cost }) => sum + cost, 0) / (to - from);
    const of = (name) => answers.filter((each) => each.name === name && each.s >= from && each.s < to);
    return {
      sent: (account) => perSecond((call) => (account ?? call.account) === call.account),
      served: () => perSecond(({ isServed }) => isServed),
      /** The part of a crowd's calls that got 200 in time. */
      succeeded: (name, withinMs = 1000) =>
        of(name).filter(({ status, ms }) => status === 200 && ms <= withinMs).length / of(name).length,
      medianMs: (name) => median(of(name).map(({ ms }) => ms)),
      count: (name) => of(name).length,
    };
  };
}
