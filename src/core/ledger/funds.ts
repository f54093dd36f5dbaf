import { findDeposit, putDeposit } from "../history/deposits.ts";
import type { Deposit } from "../history/entries.ts";
import { allStoredNames, storedName } from "../limits/definition.ts";
import { MAX_OPEN_GRANTS } from "../limits/grants.ts";
import { type Command, DONE, type Rejected, type Result, rejected } from "../protocol/commands.ts";
import type { InForce } from "../settings/rules.ts";
import { check } from "./checks.ts";
import type { LedgerState } from "./state.ts";
import { limitsOf, meterOf } from "./views.ts";

// What an operator pays in to an account, and takes back. Each id counts once.

/** A positive deposit to a quota is a grant. Any other changes one sum: a balance, or the period's allowance. */
export function deposit(state: LedgerState, command: Command<"deposit">): Result<"deposit"> {
  const { limits, id, name, amount, endsAt } = command;
  const { counters, now } = state;
  const limit = limitsOf(state, limits).find(({ definition }) => definition.name === name);
  if (!limit) return rejected("missing", `There is no limit named ${JSON.stringify(name)}`);
  const known = findDeposit(state.rows, id);
  if (known) {
    const knownEnd = known.endsAt === "period" ? undefined : known.endsAt;
    const isSame = known.amount === amount && knownEnd === endsAt && !known.reverses && isTo(limit, known);
    return isSame ? answer(state, limit, known, true) : conflict(known);
  }

  const { address, counter } = check(state, limit, 0);
  const isGrant = counter.grant !== undefined && amount > 0;
  if (endsAt !== undefined && endsAt <= now) return rejected("invalid", "expires_at: must be in the future");
  if (!Number.isSafeInteger((counter.deposited ?? Number.NaN) + amount))
    return rejected("invalid", `The deposits to ${name} would add up to more than can be counted exactly`);
  if (-amount > (counter.withdrawable ?? Infinity))
    return rejected("invalid", `amount: at most ${counter.withdrawable} can be taken from ${name} in this period`);
  if (isGrant && counters.openGrants >= MAX_OPEN_GRANTS)
    return rejected(
      "conflict",
      `The account has ${MAX_OPEN_GRANTS} open grants; one must be spent, end or be reversed first`,
    );
  counters.edit(address, () =>
    isGrant ? counter.grant?.({ id, at: now, endsAt, left: amount, paid: 0 }) : counter.deposit?.(amount),
  );
  const made: Deposit = { id, name: storedName(limit.definition), amount, at: now };
  if (isGrant) made.endsAt = endsAt ?? "period";
  putDeposit(state.rows, made);
  return answer(state, limit, made, false);
}

export function reverse(state: LedgerState, { limits, id, reverses }: Command<"reverse">): Result<"reverse"> {
  const known = findDeposit(state.rows, id);
  if (known && known.reverses !== reverses) return conflict(known);
  const grant = findDeposit(state.rows, reverses);
  const named = `deposit ${JSON.stringify(reverses)}`;
  if (!grant) return rejected("missing", `The account has no ${named}`);
  if (grant.endsAt === undefined)
    return rejected(
      "invalid",
      `reverses: ${named} is not a grant, so what is left of it is not known; give a negative amount`,
    );
  const limit = limitsOf(state, limits).find((each) => isTo(each, grant));
  if (!limit) return rejected("missing", `The limit ${grant.name}, of ${named}, is no longer in the policy`);
  if (known) return answer(state, limit, known, true);

  const { address, counter } = check(state, limit, 0);
  const left = state.counters.edit(address, () => counter.reverse?.(reverses) ?? 0);
  const made: Deposit = { id, name: grant.name, amount: 0 - left, at: state.now, reverses };
  putDeposit(state.rows, made);
  return answer(state, limit, made, false);
}

const isTo = ({ definition }: InForce, made: Deposit): boolean => allStoredNames(definition).includes(made.name);

function answer(state: LedgerState, limit: InForce, made: Deposit, repeated: boolean): Result<"deposit"> {
  return { ...DONE, repeated, deposit: made, meter: meterOf(state, limit) };
}

function conflict({ id, amount, name, endsAt, reverses }: Deposit): Rejected {
  const terms = reverses ? `to reverse ${JSON.stringify(reverses)}` : `with ${amount} to ${name}`;
  const end = typeof endsAt === "number" ? " and an end of its own" : "";
  return rejected("conflict", `Deposit ${JSON.stringify(id)} was made already, ${terms}${end}`);
}
