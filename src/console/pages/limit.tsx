import type { FC } from "hono/jsx";
import { exactText, expectedText, type Measure } from "../../policy/typed-amount.ts";
import { minuteOf } from "../form.ts";
import { MeterSheetPage, SheetField } from "../parts/sheet.tsx";
import { type Reading, readingsOf } from "../reading.ts";
import type { Figures, Subject } from "../subject.ts";
import { capitalised, dateText, nowIso, numbersText } from "../wording.ts";

interface LimitProps {
  subject: Subject;
  figures: Figures;
  name: string;
  measure: Measure;
  /** With "standing", the form is for the override that lies under a timed one. */
  layer?: string;
}

export const LimitPage: FC<LimitProps> = ({ subject, figures, name, measure, layer }) => {
  const reading = readingsOf(figures).find((each) => each.name === name) as Reading;
  const override = figures.overrides[name] ?? {};
  const standing = override.until ? override.standing : figures.overrides[name];
  const isTimed = override.until !== undefined && layer !== "standing";
  // Saving replaces a whole layer, so the form starts from all of the present one.
  const { limit, window, burst, overage } = (isTimed ? override : standing) ?? {};
  const text = (amount?: number | "unlimited"): string | undefined =>
    amount === undefined ? undefined : exactText(amount, measure);
  const expected = capitalised(expectedText({ ...measure, mayBeUnlimited: true }));
  const afterwards = standing ? `the standing override (${numbersText(standing, measure.unit)})` : "the usual limit";
  return (
    <MeterSheetPage
      {...{ subject, reading }}
      title={`Change ${name}`}
      section={isTimed ? "Timed override" : "Override"}
      submit="Save override"
      hidden={{ layer: isTimed ? "timed" : "standing" }}
    >
      {override.until && !isTimed && (
        <p class="lead">A timed override lies over this one until {dateText(override.until)}.</p>
      )}
      <SheetField
        name="limit"
        label="New limit"
        value={text(limit)}
        hint={`${expected}. What is already used stays counted.`}
        autofocus
      />
      {reading.window && (
        <SheetField
          name="window"
          label="Window (optional)"
          value={window}
          hint="Such as 10s or 1m. Empty for the usual window."
        />
      )}
      {reading.kind.hasBurst && (
        <SheetField
          name="burst"
          label="Burst (optional)"
          value={text(burst)}
          hint={burstHint(reading, burst, measure)}
        />
      )}
      {reading.kind.hasOverage && (reading.per === "account" || reading.per === "key") && (
        <SheetField
          name="overage"
          label="Overage (optional)"
          value={text(overage)}
          hint="How much more is admitted past the limit, or “Unlimited”. 0 for none, empty for the usual overage."
        />
      )}
      <SheetField
        name="until"
        label="Until, in UTC (optional)"
        type="datetime-local"
        value={isTimed ? minuteOf(override.until) : undefined}
        min={minuteOf(nowIso())}
        hint={`At this time ${afterwards} comes back. Empty for no end${standing ? ", which replaces the standing override" : ""}.`}
      />
    </MeterSheetPage>
  );
};

function burstHint({ burst }: Reading, own: number | undefined, measure: Measure): string {
  if (own !== undefined) return "The most at one time. It does not follow the limit. Empty for the usual burst.";
  if (burst === undefined) return "The most at one time. If empty, it follows the limit.";
  return `The most at one time. If empty, it stays at ${exactText(burst, measure)}, even if you raise the limit.`;
}
