import type { FC } from "hono/jsx";
import type { Limit } from "../../../policy/policy.ts";
import { exactText, expectedText, type Measure } from "../../../policy/typed-amount.ts";
import type { Numbers } from "../../api/views.ts";
import { kindOf } from "../../operations/show.ts";
import { minuteOf } from "../form-values.ts";
import { link } from "../links.ts";
import { type Reading, readingsOf, stateOf } from "../meters/reading.ts";
import { Choices } from "../parts/choices.tsx";
import { cappable, type Figures, layerOf, type Subject, showsTimed, subjectName } from "../subject.ts";
import { useVisit } from "../visit.ts";
import { amountText, capitalised, dateText, nowIso, numbersText } from "../wording.ts";
import { MeterSheetPage, SheetField, SheetPage, Tick, useDraft } from "./sheet.tsx";

interface LimitProps {
  subject: Subject;
  figures: Figures;
  name: string;
  measure: Measure;
  /** With "standing", the form is for the override that lies under a timed one. */
  layer?: string;
}

export const LimitPage: FC<LimitProps> = ({ subject, figures, name, measure, layer }) => {
  const { definition } = useVisit().backend.policy.limits.get(name) as Limit;
  const { hasBurst, hasOverage } = kindOf(definition);
  // An account has no meter for a limit that is counted per key or per team.
  const reading = readingsOf(figures).find((each) => each.name === name);
  const override = figures.overrides[name] ?? {};
  const standing = layerOf(figures, name, false);
  const isTimed = showsTimed(figures, name, layer);
  const { window, burst, overage } = layerOf(figures, name, isTimed) ?? {};
  const expected = capitalised(expectedText({ ...measure, mayBeUnlimited: true }));
  const fields = (
    <>
      {override.until && !isTimed && (
        <p class="lead">A timed override lies over this one until {dateText(override.until)}.</p>
      )}
      <SheetField name="limit" label="New limit" hint={`${expected}. What is already used stays counted.`} autofocus />
      {(definition.windowMs ?? window) !== undefined && (
        <SheetField name="window" label="Window (optional)" hint="Such as 10s or 1m. Empty for the usual window." />
      )}
      {(hasBurst || burst !== undefined) && (
        <SheetField name="burst" label="Burst (optional)" hint={burstHint(reading, burst, measure)} />
      )}
      {((hasOverage && definition.per !== "team") || overage !== undefined) && (
        <SheetField
          name="overage"
          label="Overage (optional)"
          hint="How much more is admitted past the limit, or “Unlimited”. 0 for none, empty for the usual overage."
        />
      )}
      <UntilField standing={standing} unit={measure.unit} usual="limit" />
    </>
  );
  const hidden = { layer: isTimed ? "timed" : "standing" };
  return reading ? (
    <MeterSheetPage
      {...{ subject, reading, hidden }}
      title={`Change ${name}`}
      section={isTimed ? "Timed override" : "Override"}
      submit="Save override"
    >
      {fields}
    </MeterSheetPage>
  ) : (
    <SheetPage
      above={subjectName(subject)}
      title={`Cap ${name}`}
      submit="Save override"
      hidden={{ ...subject, name, ...hidden }}
    >
      <p class="lead">
        {definition.per === "team"
          ? "This account's calls are refused once its team's whole usage reaches the cap. The team's own override beats it."
          : "The cap holds for each of this account's keys. A key's own override beats it."}
      </p>
      <CapChoices subject={subject} chosen={name} />
      {fields}
    </SheetPage>
  );
};

interface UntilProps {
  standing: Numbers | undefined;
  unit?: string;
  usual: "limit" | "weight";
}

export const UntilField: FC<UntilProps> = ({ standing, unit, usual }) => {
  const afterwards = standing ? `the standing override (${numbersText(standing, unit)})` : `the usual ${usual}`;
  return (
    <SheetField
      name="until"
      label="Until, in UTC (optional)"
      type="datetime-local"
      min={minuteOf(nowIso())}
      hint={`At this time ${afterwards} comes back. Empty for no end${standing ? ", which changes the standing override" : ""}.`}
    />
  );
};

const CapChoices: FC<{ subject: Subject; chosen: string }> = ({ subject, chosen }) => {
  const { back } = useDraft();
  const options = cappable(useVisit().backend.policy).map(({ name }) => ({
    name,
    href: link("/operator/limit", { ...subject, name, back }),
    chosen: name === chosen,
  }));
  return options.length > 1 ? <Choices label="Limit" options={options} /> : null;
};

function burstHint(reading: Reading | undefined, own: number | undefined, measure: Measure): string {
  if (own !== undefined) return "The most at one time. It does not follow the limit. Empty for the usual burst.";
  if (!reading) return "The most at one time. Empty for the usual burst.";
  if (reading.burst === undefined) return "The most at one time. If empty, it follows the limit.";
  return `The most at one time. If empty, it stays at ${exactText(reading.burst, measure)}, even if you raise the limit.`;
}

/** Before a limit's name, it names that limit's checkbox. */
export const RESET_FIELD = "reset:";

/** A budget is never ticked to begin with, since its usage is what the customer is billed for. */
export const ResetPage: FC<{ subject: Subject; readings: Reading[] }> = ({ subject, readings }) => (
  <SheetPage above={subjectName(subject)} title="Reset usage" submit="Reset usage" hidden={subject} destructive>
    <p class="lead">
      The chosen limits go back to 0, and their blocks are lifted. Held amounts and the history by day stay. This cannot
      be undone.
    </p>
    <fieldset>
      <legend class="label">{readings.length > 0 ? "Limits" : "No limit here can be reset."}</legend>
      {readings.map((reading) => {
        const { name, kind, used, unit } = reading;
        const state = stateOf(reading);
        return (
          <Tick
            type="checkbox"
            name={RESET_FIELD + name}
            label={name}
            hint={[`${amountText(used, unit)} used`, state?.label].filter(Boolean).join(" · ")}
            checked={kind.family === "rate" && state?.tone === "danger"}
          />
        );
      })}
    </fieldset>
  </SheetPage>
);
