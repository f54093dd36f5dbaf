import type { AccountPatch } from "../../api/inputs.ts";
import { AdminError, refuse } from "../../error.ts";
import { getAccount, updateAccount } from "../../operations/accounts.ts";
import { limitNamed } from "../../operations/checks.ts";
import { deposit } from "../../operations/money.ts";
import { amountOf, instantOf } from "../form-values.ts";
import type { Query } from "../links.ts";
import { DepositPage, fundableOf, PlanPage, SuspendPage } from "./account-forms.tsx";
import { type Change, simpleChange } from "./routes.tsx";

/** `when` is "now", "trial", or the time at which the period ends. */
function planPatchOf({ plan: chosen, when = "now", plan_until: until }: Query): AccountPatch {
  const plan = chosen ?? null;
  if (when === "trial")
    return { plan, plan_until: instantOf(until) ?? refuse(["plan_until"], "is needed for a trial") };
  if (until !== undefined) refuse(["plan_until"], "is only for a trial: choose “As a trial”, or clear it");
  return when === "now" ? { plan, plan_until: null } : { next_plan: plan, plan_until: when };
}

export const accountChanges: Record<string, Change> = {
  "/plan": {
    action: "account.update",
    show: async (backend, { account = "" }) => <PlanPage account={await getAccount(backend, account)} />,
    async save(backend, form) {
      const patch = planPatchOf(form);
      const { plan, next_plan } = await updateAccount(backend, form.account ?? "", patch);
      const isDeferred = patch.next_plan !== undefined;
      if (isDeferred ? next_plan !== patch.next_plan : plan !== patch.plan) return "planOverruled";
      return isDeferred ? "planScheduled" : "planSaved";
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
      const { account = "", name: limit = "", id, form_id } = form;
      const { policy } = backend;
      const { unit } = limitNamed(policy, limit, ["account"], []);
      const amount = amountOf(form, "amount", { unit, currency: policy.currency, mayBeNegative: true });
      if (!amount) refuse(["amount"], "needs an amount other than 0");
      // A form that is sent again has the same id, so the account counts it once.
      const sent = { id: id ?? (form_id && `console-${form_id}`) ?? "", amount: amount as number, limit };
      const { repeated } = await deposit(backend, account, sent).catch((error) => {
        if (!(error instanceof AdminError && error.status === 409)) throw error;
        throw new AdminError(409, `This ${id ? "reference" : "form"} has made another deposit already`);
      });
      return repeated ? "depositRepeated" : "deposited";
    },
  },
};
