import { isForgettable, TRIES_MS } from "./run.ts";

/** The object of an address or a value deletes itself once it is as good as new, and no sooner. */
export function checkAddresses(run, counters) {
  const isForEver = [...run.limits.values()].some(
    ({ per, period }) => ["ip", "value"].includes(per) && period === "total",
  );
  for (const { object, isEmpty } of isForEver ? [] : run.all("forgotten"))
    if (isForgettable(object)) run.expect(isEmpty, "isolated: an idle address deletes itself", () => object);

  for (const deletion of run.all("deletion").filter(({ object }) => isForgettable(object))) {
    run.about = deletion;
    const { object, from: at } = deletion;
    const [now, latest] = run.clock(object, at, at);
    for (const counter of counters.all.filter(({ owner }) => owner === object)) {
      const used = counter.least(at, at, { period: counter.periodAt(latest) });
      const earlier = counter.uses.filter(({ admission }) => admission.to < at);
      const isBlocked = earlier.some(({ status }) => status?.blockedUntil > latest);
      // Its Worker may still repeat or cancel it. A bucket need not have stored it.
      const isRecent = ({ admission: { decision }, status }) =>
        now - decision.at < TRIES_MS && !status.over && counter.limit.type !== "token-bucket";
      const isAsNew = used <= 0 && !isBlocked && !earlier.some(isRecent);
      const check = "durable: an address deletes itself only when as good as new";
      run.expect(isAsNew, check, () => ({ counter: counter.name, used, isBlocked }));
    }
  }
}
