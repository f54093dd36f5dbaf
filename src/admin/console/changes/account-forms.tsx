import type { FC } from "hono/jsx";
import { expectedText } from "../../../policy/typed-amount.ts";
import { NO_END, PERIOD_END } from "../../api/times.ts";
import type { Account, Grant } from "../../api/views.ts";
import { periodEndsOf } from "../../reports/period-ends.ts";
import { minuteOf } from "../form-values.ts";
import { link, type Query } from "../links.ts";
import { type Reading, readingsOf } from "../meters/reading.ts";
import { Choices } from "../parts/choices.tsx";
import { useVisit } from "../visit.ts";
import { amountText, capitalised, dateText, nowIso } from "../wording.ts";
import { MeterSheetPage, Select, SheetField, SheetPage, Tick, useDraft } from "./sheet.tsx";

export const planText = (plan: string | null | undefined): string => (plan ? `the plan ${plan}` : "no plan");

/** An account's plan and what is scheduled, as the facts that a change of plan rests on. */
export const scheduleOf = ({ plan, plan_until, next_plan }: Account): Query => ({
  schedule: JSON.stringify([plan, plan_until, next_plan]),
});

export const PlanSelect: FC = () => {
  const plans = [...useVisit().backend.policy.plans.keys()].map((name): [string, string] => [name, name]);
  return <Select name="plan" label="Plan" options={[["", "None"], ...plans]} />;
};

export const PlanPage: FC<{ account: Account }> = ({ account }) => {
  const { id, plan, plan_until, next_plan } = account;
  return (
    <SheetPage above={id} title="Change plan" submit="Save plan" hidden={{ account: id }}>
      <p class="lead">
        The account has {planText(plan)}
        {plan_until && ` until ${dateText(plan_until)}, and then ${planText(next_plan)}`}. What it has used stays
        counted until its period ends.
      </p>
      <PlanSelect />
      <fieldset>
        <legend class="label">When</legend>
        <Tick
          type="radio"
          name="when"
          value="now"
          label="From now on"
          hint={
            plan_until
              ? "This cancels the change that is scheduled. Each quota that it changes starts a new period."
              : "With no end."
          }
        />
        {periodEndsOf(account).map((end) => (
          <Tick
            type="radio"
            name="when"
            value={end}
            label={`At the period's end, ${dateText(end)}`}
            hint={`For a downgrade. Until then the account has ${planText(plan)}.`}
          />
        ))}
        <Tick
          type="radio"
          name="when"
          value="trial"
          label={plan_until ? "As a trial, or until a set time" : "As a trial"}
          hint={`From now until the time below. Then the account has ${planText(plan_until ? next_plan : plan)}.`}
        />
      </fieldset>
      <SheetField
        name="plan_until"
        label="The trial ends, in UTC"
        type="datetime-local"
        min={plan_until ? undefined : minuteOf(nowIso())}
      />
      <Tick
        type="checkbox"
        name="close_period"
        label="Close the period now"
        hint="What it has used is billed under the old plan, and the new one starts at 0. Grants for this period end."
      />
    </SheetPage>
  );
};

export const SuspendPage: FC<{ account: string }> = ({ account }) => (
  <SheetPage title="Suspend this account?" submit="Suspend account" hidden={{ account }} destructive>
    <p class="lead">
      Every request of <strong>{account}</strong> will be refused until you end the suspension. Its keys, usage and
      funds stay.
    </p>
  </SheetPage>
);

/** The limits that take deposits, balances first. */
export function fundableOf(account: Account): Reading[] {
  const billed = readingsOf(account).filter(({ kind }) => kind.family === "billed");
  return [...billed.filter(({ kind }) => kind.prepaid), ...billed.filter(({ kind }) => !kind.prepaid)];
}

export const DepositPage: FC<{ account: Account; reading: Reading }> = ({ account, reading }) => {
  const { name, unit, kind } = reading;
  const subject = { account: account.id };
  const { back } = useDraft();
  const expected = expectedText({ unit, currency: useVisit().backend.policy.currency });
  const options = fundableOf(account).map((each) => ({
    name: each.name,
    href: link("/operator/deposit", { ...subject, name: each.name, back }),
    chosen: each.name === name,
  }));
  return (
    <MeterSheetPage {...{ subject, reading }} title="Deposit" section={`Add to ${name}`} submit="Make deposit">
      {options.length > 1 && <Choices label="Limit" options={options} />}
      <SheetField
        name="amount"
        label="Amount"
        hint={`${capitalised(expected)}. A minus sign takes it away.${kind.prepaid ? "" : " To undo a grant, reverse it in the list of deposits."}`}
        required
        autofocus
      />
      {!kind.prepaid && <GrantEnd reading={reading} />}
      <SheetField name="id" label="Reference (optional)" hint="Such as an invoice's number. Each counts once." />
    </MeterSheetPage>
  );
};

const GrantEnd: FC<{ reading: Reading }> = ({ reading: { period, resets_at } }) => (
  <>
    <fieldset>
      <legend class="label">What is left of it ends</legend>
      {resets_at && (
        <Tick
          type="radio"
          name="ends"
          value={PERIOD_END}
          label="With the period"
          hint={`It lasts for this ${period} only.`}
          checked
        />
      )}
      <Tick
        type="radio"
        name="ends"
        value={resets_at ? NO_END : PERIOD_END}
        label="Never"
        hint="It lasts until it is spent."
        checked={!resets_at}
      />
      <Tick type="radio" name="ends" value="time" label="At a time" hint="It lasts until the time below." />
    </fieldset>
    <SheetField name="expires_at" label="It ends, in UTC" type="datetime-local" min={minuteOf(nowIso())} />
  </>
);

export const ReversePage: FC<{ account: string; reading: Reading; grant: Grant }> = ({ account, reading, grant }) => (
  <SheetPage
    above={account}
    title="Reverse this grant?"
    submit="Reverse grant"
    hidden={{ account, grant: grant.id }}
    destructive
  >
    <p class="lead">
      <code>{grant.id}</code> has {amountText(grant.remaining, reading.unit)} left in <strong>{reading.name}</strong>.
      All that is left is taken back, and what it has paid for stays paid. This cannot be undone.
    </p>
    <SheetField name="id" label="Reference (optional)" hint="Such as a refund's number. Each counts once." />
  </SheetPage>
);
