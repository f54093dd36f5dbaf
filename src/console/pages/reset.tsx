import type { FC } from "hono/jsx";
import { SheetPage, Tick } from "../parts/sheet.tsx";
import { type Reading, stateOf } from "../reading.ts";
import { type Subject, subjectName } from "../subject.ts";
import { amountText } from "../wording.ts";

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
