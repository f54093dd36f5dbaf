import { valuesOf, writesOf } from "./terms.ts";

/** Whether a secret may have been the key's own or in its grace, and whether it surely was. */
function secretOf(run, { object, caller: { key, sha256 } }, from, to) {
  const setting = `secret ${key}`;
  const isOwn = (value) => value?.sha256 === sha256;
  const ownAt = (first, last) => valuesOf(run, object, setting, first, last).map(isOwn);
  const writes = writesOf(run, object, setting).filter((write) => write.from <= to);
  const lateMs = run.steppedMs(object, to);
  const isInGrace = ({ value, ...rotation }) =>
    from < rotation.to + value?.graceMs + lateMs && ownAt(rotation.from, rotation.to).includes(true);
  const givings = writes.filter((write) => write.to < from && isOwn(write.value));
  // A copy of a rotation gives its secret no second grace, but an account that is made again has its first secret back.
  const given = sha256 === key ? givings.at(-1) : givings[0];
  const later = writes.filter((write) => write !== given && write.to >= given?.from);
  const isKept =
    later.every(({ value }) => isOwn(value)) || later.every((each) => to < Math.floor(each.from) + each.value?.graceMs);
  return {
    maybe: ownAt(from, to).includes(true) || writes.some(isInGrace),
    surely: given?.isSure && isKept,
  };
}

/** A secret works until its key, its grace or its account ends, and a suspension holds as soon as its call returns. */
export function checkAccess(run) {
  for (const admission of run.all("admission")) {
    const { object, caller, from, to, decision, askedAt } = admission;
    const outcome = decision?.outcome ?? "unavailable";
    // An isolate may repeat a refusal for a second after a change.
    if (!caller || outcome === "unavailable" || (outcome === "refused" && !askedAt)) continue;
    run.about = admission;
    const values = (setting) => valuesOf(run, object, setting, from, to);
    const [earliest, latest] = run.clock(object, from, to);
    const ends = values(`expiry ${caller.key}`).map((at) => at ?? Infinity);
    const revoked = values(`revoked ${caller.key}`);
    const secret = secretOf(run, admission, from, to);
    const isRight =
      outcome === "unauthorized"
        ? !secret.surely || revoked.includes(true) || ends.some((at) => at <= latest)
        : secret.maybe && revoked.includes(null) && ends.some((at) => at > earliest);
    run.expect(isRight, "changes: a secret works until its key, its grace or its account ends", () => ({
      outcome,
      secret,
      ends,
      revoked,
    }));
    if (outcome === "unauthorized") continue;
    const isAsSet = values("suspended").some((value) => Boolean(value) === (outcome === "suspended"));
    run.expect(isAsSet, "changes: a suspension holds at once", () => outcome);
  }
}
