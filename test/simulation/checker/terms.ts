import { amountOf, isForgettable, isRate, isShared, UNLIMITED } from "./run.ts";

// What was in force between two moments. Calls overlap, and some are lost or come twice, so each answer is a list of
// all that may have been.

const NEVER_SET = { from: -Infinity, to: -Infinity, isSure: true, value: null };

/** The writes that no other has surely replaced by `from`, and that may have been made by `to`. */
function standing(writes, from, to) {
  let replacedAt = -Infinity;
  for (const write of writes) if (write.isSure && write.to < from) replacedAt = Math.max(replacedAt, write.from);
  return writes.filter((write) => write.from <= to && write.to >= replacedAt);
}

/** A team's change holds once its call returns. Only the copy that answered the call surely reaches the accounts. */
function untilReturned({ from, to, isSure, change }) {
  return to < change.to ? { from: change.from, to: change.to, isSure } : { from, to: Infinity, isSure: false };
}

export function writesOf(run, object, setting) {
  return run.once(`writes ${object} ${setting}`, () => [
    NEVER_SET,
    ...run.erasures(object).map((erasure) => ({ ...erasure, value: null })),
    ...run
      .executions(object, setting, ({ settings = {} }) => setting in settings)
      .map((each) => ({
        ...(object.startsWith("team:") ? untilReturned(each) : each),
        value: each.change.settings[setting],
      })),
  ]);
}

/** Null stands for a setting that is not set. */
export function valuesOf(run, object, setting, from, to) {
  const writes = writesOf(run, object, setting);
  return writes.length === 1 ? [null] : [...new Set(standing(writes, from, to).map(({ value }) => value))];
}

function timedValuesOf(run, object, setting, from, to) {
  const [earliest, latest] = run.clock(object, from, to);
  return valuesOf(run, object, setting, from, to).flatMap((value) => {
    if (!value || value.until <= earliest) return [null];
    return value.until > latest ? [value] : [value, null];
  });
}

/** An account or an address keeps to the newest policy that it has heard of for a limit, until it is erased. */
function hearings(run, { limit, object, owner }) {
  return run.once(`hearings ${limit.name} ${isShared(limit) ? "" : owner}`, () => {
    const isHere = (event) => event.version === 2 && (isShared(limit) || event.object === object);
    const requests = run
      .all("admission")
      .filter((each) => isHere(each) && run.routes[each.route].limits.includes(limit.name))
      .map(({ from, to, askedAt, decision, ...rest }) => ({
        from,
        to: Math.max(to ?? Infinity, ...run.arrivalsOf(rest).map((arrival) => arrival.to)),
        // An address or a value forgets all that it has heard when it deletes itself.
        isSure: Boolean(askedAt && decision?.limits) && !isForgettable(object),
      }));
    const changes = run
      .all("change")
      // An account that has been told of a policy passes it on to a team or the platform.
      .filter((change) => isHere(change) && (limit.period || isShared(limit) || !change.announces))
      .flatMap((change) => run.executionsOf(change).concat({ from: change.from, to: change.to }))
      // An announcement is lost on an account that has just been erased.
      .map((each) => ({ ...each, isSure: each.isSure && !(each.change.announces && run.erasures(object).length > 0) }));
    // A call that waits looks for room before its first try, and that too tells a shared limit.
    const waits = isShared(limit)
      ? run
          .all("wait")
          .filter(isHere)
          .map(({ from }) => ({ from }))
      : [];
    const all = [...requests, ...changes, ...waits];
    const sure = isShared(limit) ? [] : all.filter(({ isSure }) => isSure).sort((a, b) => a.to - b.to);
    return { first: Math.min(...all.map(({ from }) => from)), sure };
  });
}

function versionsOf(run, counter, version, from, to) {
  if (version === 2) return [2];
  const { first, sure } = hearings(run, counter);
  if (first > to) return [1];
  const erasedAt = Math.max(
    -1,
    ...run.erasures(counter.object).map((erasure) => (erasure.from <= to ? erasure.to : -1)),
  );
  return sure.find((heard) => heard.from > erasedAt)?.to < from ? [2] : [1, 2];
}

/** The overrides that may be in force, the strongest first. Each is a list of what it may be. */
function layersOf(run, { limit, object, owner }, { key, account = object }, from, to) {
  const { name, per } = limit;
  const overrides = (holder, of = "") => [
    timedValuesOf(run, holder, `timed ${name} ${of}`, from, to),
    valuesOf(run, holder, `standing ${name} ${of}`, from, to),
  ];
  if (per === "ip" || per === "platform" || per === "value") return [];
  const nearest = per === "team" ? overrides(owner) : per === "key" ? overrides(account, key) : [];
  return per === "team" && isRate(limit) ? nearest : [...nearest, ...overrides(account)];
}

export function plansOf(run, account, from, to) {
  return timedValuesOf(run, account, "timedPlan", from, to).flatMap((timed) =>
    timed ? [timed.plan] : valuesOf(run, account, "plan", from, to),
  );
}

/**
 * The least and the most that a counter's numbers may have been for a caller, and whether it may have been in shadow
 * or enforced. `size` is what it holds without deposits.
 */
export function termsOf(run, counter, caller, from, to) {
  const versions = versionsOf(run, counter, caller.version, from, to).map((each) => counter.limit.versions[each - 1]);
  const layers = layersOf(run, counter, caller, from, to);
  const strongest = layers.findIndex((values) => !values.includes(null));
  const numbers = layers.slice(0, strongest + 1 || undefined).flatMap((values) => values.filter(Boolean));
  for (const settings of strongest < 0 ? versions : []) {
    const plans = settings.pro ? plansOf(run, caller.account ?? counter.object, from, to) : [null];
    numbers.push(...plans.map((plan) => (plan ? settings.pro : settings)));
  }
  const range = (of) => {
    const amounts = numbers.map((each) => Math.min(UNLIMITED, of(amountOf(each.limit ?? 0), each)));
    return { least: Math.min(...amounts), most: Math.max(...amounts) };
  };
  const { burst } = counter.limit;
  return {
    limit: range((limit) => limit),
    size: range((limit) => burst ?? limit),
    overage: range((_, { overage = 0 }) => amountOf(overage)),
    mayBeShadow: versions.some(({ shadow }) => shadow),
    mayBeEnforced: versions.some(({ shadow }) => !shadow),
    mayBeBilled: versions.some(({ shadow, inShadowPolicy }) => !shadow && !inShadowPolicy),
    mayBeUnbilled: versions.some(({ shadow, inShadowPolicy }) => shadow || inShadowPolicy),
  };
}
