// The production controller and isolates' counts on a made-up clock, in front of an origin with workers and a queue.
import * as v from "valibot";
import { seededRandom } from "../../src/tools/replay/replayed-shares.ts";
import { Controller } from "../../src/traffic/controller.ts";
import { Counts } from "../../src/traffic/counts.ts";
import { reportSchema } from "../../src/traffic/report.ts";

const TICK_MS = 10;
const HALF_TRIP_MS = 40;

/**
 * Each group of `crowds` has `accounts` accounts, which together make `perSecond(s)` calls at second `s`. `origin(s)`
 * gives how long a call takes one of 20 workers, or "down". `onCall` hears what became of each call.
 */
export function play({
  seconds,
  crowds,
  limit = 180,
  windowMs = 1000,
  slowMs = 500,
  origin = () => 100,
  workers = 20,
  queue = 400,
  isolates = 8,
  seed = 1,
  isLost = () => false,
  onCall,
  onReport,
}) {
  const random = seededRandom(seed);
  const terms = { name: "origin", limit, windowMs, slowMs: slowMs ?? undefined };
  const controller = new Controller();
  const all = Array.from({ length: isolates }, (_, index) => new Counts(`isolate-${index}`, random));
  const later = new Map();
  const free = new Array(workers).fill(0);
  const calls = [];
  const record = onCall ?? ((call) => calls.push(call));
  const gap = () => -Math.log(random());
  let [now, queued] = [0, 0];
  const at = (time, work) => {
    const tick = Math.max(now + TICK_MS, Math.ceil(time / TICK_MS) * TICK_MS);
    if (!later.has(tick)) later.set(tick, []);
    later.get(tick).push(work);
  };

  function serve(crowd, done) {
    const serviceMs = origin(now / 1000);
    if (crowd.answer) return crowd.answer.ms === Infinity || at(now + crowd.answer.ms, () => done(crowd.answer.status));
    if (serviceMs === "down" || queued >= queue) return at(now, () => done(serviceMs === "down" ? 502 : 503));
    if (workers === 0) return at(now + serviceMs, () => done(200));
    const worker = free.indexOf(Math.min(...free));
    const startsAt = Math.max(now, free[worker]);
    free[worker] = startsAt + serviceMs * (crowd.cost ?? 1);
    queued++;
    at(startsAt, () => queued--);
    at(free[worker], () => done(200));
  }

  function call(crowd, counts) {
    const name = `${crowd.name}-${Math.floor(random() * (crowd.accounts ?? 1))}`;
    const [account, address] = crowd.hasNoKey ? [undefined, name] : [name];
    const claim = { account, address, amount: crowd.cost ?? 1, weight: crowd.weight ?? 1 };
    const gate = counts.gate(terms, 1, now);
    const outcome = claim.weight < gate.draw(claim) ? "shed" : crowd.ownLimit?.(now) === false ? "refused" : "passed";
    const sentAt = now;
    const entry = { crowd: crowd.name, name, s: now / 1000, outcome, amount: claim.amount };
    gate.count(claim, outcome);
    counts.countDecision({ account, reason: outcome === "passed" ? undefined : outcome }, now);
    record(entry);
    if (outcome !== "passed") return;
    gate.send(claim, now);
    serve(crowd, (status) => {
      gate.answer(claim, status, now);
      counts.countAnswer(status, now - sentAt, now);
      Object.assign(entry, { status, ms: now - sentAt });
    });
  }

  function report(counts) {
    const text = JSON.stringify(counts.report(now));
    if (isLost(now / 1000, random)) return;
    at(now + HALF_TRIP_MS, () => {
      const parsed = v.parse(reportSchema, JSON.parse(text));
      const answer = controller.take(parsed, now);
      onReport?.({ s: now / 1000, report: parsed, bytes: text.length, answer, controller, now });
      at(now + HALF_TRIP_MS, () => counts.takeAnswer(answer, parsed.at));
    });
  }

  for (; now < (seconds + 3) * 1000; now += TICK_MS) {
    for (const work of later.get(now) ?? []) work();
    later.delete(now);
    for (const crowd of now < seconds * 1000 ? crowds : []) {
      const mean = (crowd.perSecond(now / 1000) * TICK_MS) / 1000;
      for (let next = gap(); next < mean; next += gap()) call(crowd, all[Math.floor(random() * isolates)]);
    }
    for (const counts of all) if (counts.dueAt <= now || counts.isSurging(now)) report(counts);
  }

  return (from, to = seconds, crowd = undefined) => {
    const some = calls.filter((each) => each.s >= from && each.s < to && (crowd ?? each.crowd) === each.crowd);
    const sum = (test) => some.filter(test).reduce((total, { amount }) => total + amount, 0);
    return {
      shed: sum(({ outcome }) => outcome === "shed"),
      sentPerSecond: sum(({ outcome }) => outcome === "passed") / (to - from),
      servedPerSecond: sum(({ status }) => status === 200) / (to - from),
      /** The part that got a 200 within a second. */
      succeeded: sum(({ status, ms }) => status === 200 && ms <= 1000) / sum(() => true),
    };
  };
}
