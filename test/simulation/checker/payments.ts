import { isBilled } from "./run.ts";

const isSame = (a, b) => JSON.stringify(a) === JSON.stringify(b);

/** What settlements and deposits answer. The meters and the bills show whether each was counted once. */
export function checkPayments(run) {
  const admissions = new Map(run.all("admission").map((each) => [`${each.object} ${each.id}`, each]));
  for (const [request, [first, second]] of Map.groupBy(run.all("settlement"), ({ object, id }) => `${object} ${id}`)) {
    run.about = first;
    if (run.erasures(first.object).length > 0) continue;
    const isPaid = run.limitsOf(admissions.get(request)).some((limit) => isBilled(limit) && limit.unit === "money");
    if (!isPaid) continue;
    run.expect(first.result.status, "once: a request that cost money can be settled", () => first.result);
    for (const { result } of run.all("lateSettlement", first.object).filter(({ id }) => id === first.id))
      run.expect(
        result.status === "repeated",
        "once: a settlement is known for as long as its request is on record",
        () => result,
      );
    // A release waits only for a hold that was admitted before it, by the object's clock.
    if (!second || (first.release && run.mayStandStill(first.object, first.to))) continue;
    const isRight = isSame(first.cost, second.cost)
      ? ["repeated", "waiting"].includes(second.result.status)
      : second.result.reason === "conflict";
    run.expect(isRight, "once: a settlement counts once", () => ({ first, second }));
  }
  const deposits = run.all("change").filter(({ deposit }) => deposit);
  for (const [first, second] of Map.groupBy(deposits, ({ deposit }) => deposit.id).values()) {
    run.about = first;
    if (!second || first.result.outcome !== "done" || run.erasures(first.object).length > 0) continue;
    const isRight =
      first.deposit.amount === second.deposit.amount ? second.result.repeated : second.result.reason === "conflict";
    run.expect(isRight, "once: a deposit counts once", () => ({ first, second }));
  }
}
