import { MAX_OPEN_GRANTS } from "../../../core/limits/grants.ts";
import type { AccountPatch, Deposit } from "../../api/inputs.ts";
import { NO_END } from "../../api/times.ts";
import type { Account } from "../../api/views.ts";
import type { Backend } from "../../backend.ts";
import { AdminError, refuse } from "../../error.ts";
import { accountObject, getAccount, updateAccount } from "../../operations/accounts.ts";
import { limitNamed } from "../../operations/checks.ts";
import { deposit } from "../../operations/money.ts";
import { amountOf, instantOf, minuteOf } from "../form-values.ts";
import type { Query } from "../links.ts";
import { DepositPage, fundableOf, PlanPage, ReversePage, SuspendPage, scheduleOf } from "./account-forms.tsx";
import { type Change, simpleChange } from "./routes.tsx";

async function planState(backend: Backend, { account: id = "" }: Query): Promise<Query> {
  const account = await getAccount(backend, id);
  const { closedAt } = await backend.profileOf(await accountObject(backend, id));
  return {
    ...scheduleOf(account),
    closed_at: JSON.stringify(closedAt),
    plan: account.plan ?? undefined,
    when: account.plan_until ? "trial" : "now",
    plan_until: minuteOf(account.plan_until),
    close_period: undefined,
  };
}

/** `when` is "now", "trial", or the time at which the period ends. */
function planPatchOf(present: Account, form: Query, edited: Set<string>): AccountPatch {
  const { plan = null, when = "now" } = form;
  const typedEnd = edited.has("plan_until") ? instantOf(form.plan_until) : undefined;
  if (when !== "trial") {
    if (typedEnd) refuse(["plan_until"], "is only for a trial: choose “As a trial”, or clear it");
    return when === "now" ? { plan, plan_until: null } : { next_plan: plan, plan_until: when };
  }
  // The form holds the present end only to the minute.
  const until = edited.has("plan_until") ? typedEnd : present.plan_until;
  if (!until) refuse(["plan_until"], "is needed for a trial");
  if (edited.has("plan") || edited.has("when")) {
    if (plan === null) refuse(["plan"], "A trial needs a plan. Choose one");
    if (plan === (present.plan_until ? present.next_plan : present.plan))
      refuse(["plan"], "is the plan that follows the trial. Choose another, or “From now on”");
  }
  return { plan, plan_until: until };
}

/** `ends` is "never", "time", or else the period's end. */
function grantEndOf({ ends, expires_at: time }: Query): string | undefined {
  if (ends === "time") return instantOf(time) ?? refuse(["expires_at"], "is needed for a grant that ends at a time");
  if (time !== undefined) refuse(["expires_at"], "needs “At a time” to be chosen. Choose that, or clear it");
  return ends === NO_END ? ends : undefined;
}

/** A deposit with no reference takes its form's id, so that it is safe to repeat after an outage. Tells whether the account had it already. */
async function depositOnce(backend: Backend, form: Query, terms: Omit<Deposit, "id">): Promise<boolean> {
  const { account = "", id, form_id } = form;
  try {
    return (await deposit(backend, account, { id: id ?? (form_id && `console-${form_id}`) ?? "", ...terms })).repeated;
  } catch (error) {
    if (!(error instanceof AdminError)) throw error;
    // The object's own words have the amount in the smallest unit, which is not what the form takes.
    if (error.status === 400 && !error.problems && Number(terms.amount) < 0)
      refuse(["amount"], "is more than can be taken away in this period");
    if (error.status !== 409) throw error;
    // The other cause of a 409 is an account with no room for another grant.
    const open = fundableOf(await getAccount(backend, account)).flatMap(({ grants = [] }) => grants);
    if (open.length >= MAX_OPEN_GRANTS) throw error;
    throw new AdminError(409, `This ${id ? "reference" : "form"} has made another deposit already`);
  }
}

export const accountChanges: Record<string, Change> = {
  "/plan": {
    action: "account.update",
    show: async (backend, { account = "" }) => <PlanPage account={await getAccount(backend, account)} />,
    state: planState,
    async save(backend, form, { edited }) {
      const { account = "" } = form;
      const present = await getAccount(backend, account);
      const patch = planPatchOf(present, form, edited);
      const isDeferred = patch.next_plan !== undefined;
      const closes = form.close_period !== undefined;
      if (closes && isDeferred)
        refuse([], "A change at the period's end needs no closing. Clear “Close the period now”");
      if (patch.next_plan === present.plan && !present.plan_until) return "unchanged";
      const { plan, next_plan } = await updateAccount(backend, account, { ...patch, close_period: closes });
      if (isDeferred ? next_plan !== patch.next_plan : plan !== patch.plan) return "planOverruled";
      return isDeferred ? "planScheduled" : closes ? "periodClosed" : "planSaved";
    },
  },
  "/end-plan": {
    ...simpleChange("updateAccount", "planSaved", { plan_until: null }),
    state: async (backend, { account = "" }) => scheduleOf(await getAccount(backend, account)),
  },
  "/suspend": {
    ...simpleChange("updateAccount", "suspended", { suspended: true }),
    show: async (backend, { account = "" }) => <SuspendPage account={(await getAccount(backend, account)).id} />,
  },
  "/resume": simpleChange("updateAccount", "resumed", { suspended: false }),
  "/deposit": {
    action: "deposit.create",
    async show(backend, { account: id = "", name }) {
      const account = await getAccount(backend, id);
      const reading = fundableOf(account).find((each) => each.name === (name ?? each.name));
      if (!reading) throw new AdminError(404, "There is no such balance, quota or spend limit to deposit to.");
      return <DepositPage account={account} reading={reading} />;
    },
    async save(backend, form) {
      const { name: limit = "" } = form;
      const { policy } = backend;
      const { unit } = limitNamed(policy, limit, ["account"], []);
      const amount = amountOf(form, "amount", { unit, currency: policy.currency, mayBeNegative: true });
      if (!amount) refuse(["amount"], "needs an amount other than 0");
      const terms = { amount: amount as number, limit, expires_at: grantEndOf(form) };
      return (await depositOnce(backend, form, terms)) ? "depositRepeated" : "deposited";
    },
  },
  "/reverse": {
    action: "deposit.create",
    async show(backend, { account = "", grant: id }) {
      for (const reading of fundableOf(await getAccount(backend, account))) {
        const grant = reading.grants?.find((each) => each.id === id);
        if (grant) return <ReversePage {...{ account, reading, grant }} />;
      }
      throw new AdminError(404, "The account has no such grant with something left.");
    },
    async save(backend, form) {
      await depositOnce(backend, form, { reverses: form.grant ?? "" });
      return "reversed";
    },
  },
};
