import type { FC } from "hono/jsx";
import { link } from "../links.ts";
import { Choices } from "../parts/choices.tsx";
import { type Figures, layerOf, type Subject, showsTimed, subjectName } from "../subject.ts";
import { useVisit } from "../visit.ts";
import { dateText } from "../wording.ts";
import { UntilField } from "./limit-forms.tsx";
import { SheetField, SheetPage, useDraft } from "./sheet.tsx";

interface WeightProps {
  subject: Subject;
  figures: Figures;
  name: string;
  /** With "standing", the form is for the override that lies under a timed one. */
  layer?: string;
}

export const WeightPage: FC<WeightProps> = ({ subject, figures, name, layer }) => {
  const { back } = useDraft();
  const { until } = figures.overrides[name] ?? {};
  const isTimed = showsTimed(figures, name, layer);
  const options = [...useVisit().backend.policy.shares.keys()].map((each) => ({
    name: each,
    href: link("/operator/limit", { ...subject, name: each, back }),
    chosen: each === name,
  }));
  return (
    <SheetPage
      above={subjectName(subject)}
      title={`Weight in ${name}`}
      submit="Save override"
      hidden={{ ...subject, name, layer: isTimed ? "timed" : "standing" }}
    >
      <p class="lead">
        When the origin has no room for all, an account of weight 4 may send four times as much as one of weight 1.
      </p>
      {options.length > 1 && <Choices label="Fair share" options={options} />}
      {until && !isTimed && <p class="lead">A timed override lies over this one until {dateText(until)}.</p>}
      <SheetField
        name="weight"
        label="Weight"
        inputmode="decimal"
        hint="Such as 4 or 0.5. Empty for the plan's weight, or else 1."
        autofocus
      />
      <UntilField standing={layerOf(figures, name, false)} usual="weight" />
    </SheetPage>
  );
};
