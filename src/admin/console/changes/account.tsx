import { MAX_OPEN_GRANTS } from "../../../core/limits/grants.ts";
import type { AccountPatch, Deposit } from "../../api/inputs.ts";
import { NO_END } from "../../api/times.ts";
import type { Account } from "../../api/views.ts";
import type { Backend } from "../../backend.ts";
import { AdminError, refuse } from "../../error.ts";
import { getAccount, updateAccount } from "../../operations/accounts.ts";
import { limitNamed } from "../../operations/checks.ts";
import { deposit } from "../../operations/money.ts";
import { amountOf, instantOf } from "../form-values.ts";
import type { Query } from "../links.ts";
import { DepositPage, fundableOf, PlanPage, ReversePage, SuspendPage } from "./account-forms.tsx";
import { type Change, simpleChange } from "./routes.tsx";

/** `when` is "now", "trial", or the time at which the period ends. */
function planPatchOf({ plan: chosen, when = "now", plan_until: until }: Query): AccountPatch {
  const plan = chosen ?? null;
  if (when === "trial")
    return { plan, plan_until: instantOf(until) ?? refuse(["plan_until"], "is needed for a trial") };
  if (until !== undefined) refuse(["plan_until"], "is only for a trial: choose “As a trial”, or clear it");
  return when === "now" ? { plan, plan_until: null } : { next_plan: plan, plan_until: when };
}

function hasPlan({ plan, plan_until: until }: Account, patch: AccountPatch): boolean {
  const timeOf = (time: unknown): number => Date.parse(String(time)) || 0;
  return plan === patch.plan && timeOf(until) === timeOf(patch.plan_until);
}

/** `ends` is "never", "time", or else the period's end. */
function grantEndOf({ ends, expires_at: time }: Query): string | undefined {
  if (ends === "time") return instantOf(time) ?? refuse(["expires_at"], "is needed for a grant that ends at a time");
  if (time !== undefined) refuse(["expires_at"], "needs “At a time” to be chosen. Choose that, or clear it");
  return ends === NO_END ? ends : undefined;
}

/** A form that is sent again has the same id, so the account counts it once. Tells whether it was a repeat. */
async function depositOnce(backend: Backend, form: Query, terms: Omit<Deposit, "id">): Promise<boolean> {
  const { account = "", id, form_id } = form;
  try {
    return (await deposit(backend, account, { id: id ?? (form_id && `console-${form_id}`) ?? "", ...terms })).repeated;
  } catch (error) {
    if (!(error instanceof AdminError && error.status === 409)) throw error;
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
    async save(backend, form) {
      const { account = "" } = form;
      const patch = planPatchOf(form);
      const isDeferred = patch.next_plan !== undefined;
      const closes = form.close_period !== undefined;
      if (closes && isDeferred)
        refuse([], "A change at the period's end needs no closing. Clear “Close the period now”");
      // A form that is sent again must not close the new period too.
      if (closes && hasPlan(await getAccount(backend, account), patch)) return "planUnchanged";
      const { plan, next_plan } = await updateAccount(backend, account, { ...patch, close_period: closes });
      if (isDeferred ? next_plan !== patch.next_plan : plan !== patch.plan) return "planOverruled";
      return isDeferred ? "planScheduled" : closes ? "periodClosed" : "planSaved";
    },
  },
  "/end-plan": simpleChange("updateAccount", "planSaved", { plan_until: null }),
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
