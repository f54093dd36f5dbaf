import type { FC } from "hono/jsx";
import type { Kind } from "../../operations/show.ts";
import { link } from "../links.ts";
import { Section } from "../parts/layout.tsx";
import { Badge } from "../parts/notice.tsx";
import type { Subject } from "../subject.ts";
import { amountText } from "../wording.ts";
import { Grants } from "./grants.tsx";
import { allowsOverage, outlookOf, type Reading, stateOf, termsOf } from "./reading.ts";
import { Outlook } from "./wait.tsx";

/** In percent of the bar, so that a little usage of a large limit still shows. */
const LEAST_WIDTH = 0.75;

const ENDLESS_ROOM = 1.25;

const SECTION_TITLES: Record<Kind["family"], string> = { billed: "Budgets", rate: "Rates", open: "Work in progress" };

/** Drawn in SVG, since the content security policy allows no `style` attribute. */
const Bar: FC<{ reading: Reading }> = ({ reading }) => {
  const { name, capacity, ceiling, used, held, overage = 0, unit } = reading;
  if (capacity === "unlimited") return <div class="bar endless" />;
  const taken = used + held;
  // With unlimited overage the bar never fills, since a full bar says that requests are refused.
  const whole = ceiling === "unlimited" ? Math.max(capacity, taken * ENDLESS_ROOM) : ceiling;
  const width = (amount: number): string =>
    `${amount === 0 ? 0 : Math.max(LEAST_WIDTH, (100 * amount) / Math.max(whole, taken)).toFixed(2)}%`;
  return (
    // biome-ignore lint/a11y/useSemanticElements: a <meter> cannot show used and held apart.
    <div
      class="bar"
      role="meter"
      aria-label={name}
      aria-valuemin={0}
      aria-valuemax={Math.max(0, whole)}
      aria-valuenow={Math.max(0, Math.min(whole, taken))}
      aria-valuetext={`${amountText(used, unit)} used and ${amountText(held, unit)} held, of ${amountText(capacity, unit)}${overage > 0 ? ` included, with ${amountText(overage, unit)} in overage` : ""}`}
    >
      <svg aria-hidden="true">
        <rect class="held" height="100%" width={width(taken)} />
        {overage > 0 && <rect class="overage" height="100%" width={width(used)} />}
        <rect class="used" height="100%" width={width(used - overage)} />
      </svg>
    </div>
  );
};

function headlineOf(reading: Reading): [figure: number, caption: string] {
  const { used, held, remaining, overage = 0 } = reading;
  if (remaining === "unlimited") return [used + held, held === 0 ? "used" : used === 0 ? "held" : "used or held"];
  if (allowsOverage(reading)) return remaining > 0 ? [remaining, "left before overage"] : [overage, "in overage"];
  return remaining < 0 ? [-remaining, "owed"] : [remaining, "left"];
}

/** With a `subject`, it links to the form that changes that subject's limit. */
export const Meter: FC<{ reading: Reading; subject?: Subject }> = ({ reading, subject }) => {
  const { name, kind, unit, capacity, used, held, overage = 0, source, shadow, hasRefused, obstacle } = reading;
  const state = stateOf(reading);
  const [figure, caption] = headlineOf(reading);
  const figures = {
    Used: used,
    Held: held,
    ...(allowsOverage(reading)
      ? { Overage: overage, Included: capacity }
      : { [kind.prepaid ? "Deposited" : "Capacity"]: capacity }),
  };
  return (
    <article class={`panel meter ${state?.tone ?? ""}${obstacle ? " refusing" : ""}`} aria-label={name}>
      <header>
        <h3>{name}</h3>
        {source !== "policy" && <Badge>{source === "plan" ? "Plan" : "Override"}</Badge>}
        {shadow && <Badge>Shadow</Badge>}
        {hasRefused && <Badge tone={obstacle ? "danger" : "plain"}>Last refusal</Badge>}
        {state && <Badge tone={state.tone}>{state.label}</Badge>}
      </header>
      <p class="terms">
        {termsOf(reading)}
        {reading.hasCaps && ", except for the members with a cap"}
      </p>
      <p class="figure">
        <strong>{amountText(figure, unit)}</strong> {caption}
      </p>
      <Bar reading={reading} />
      <dl>
        {Object.entries(figures).map(([label, amount]) => (
          <div class={label.toLowerCase()}>
            <dt>{label}</dt>
            <dd>{amountText(amount, unit)}</dd>
          </div>
        ))}
      </dl>
      {reading.grants && <Grants grants={reading.grants} unit={unit} />}
      <footer>
        <div>
          {outlookOf(reading).map((line) => (
            <p>
              <Outlook of={line} />
            </p>
          ))}
        </div>
        {subject && !kind.prepaid && (
          <a href={link("/operator/limit", { ...subject, name })} aria-label={`Change ${name}`}>
            Change
          </a>
        )}
      </footer>
    </article>
  );
};

export const MeterSection: FC<{ title: string; readings: Reading[]; subject?: Subject }> = ({
  title,
  readings,
  subject,
}) =>
  readings.length === 0 ? null : (
    <Section title={title}>
      <div class="meters">
        {readings.map((reading) => (
          <Meter reading={reading} subject={subject} />
        ))}
      </div>
    </Section>
  );

export const Meters: FC<{ readings: Reading[]; subject?: Subject; empty: string }> = ({ readings, subject, empty }) => (
  <>
    {readings.length === 0 && <p class="panel empty">{empty}</p>}
    {Object.entries(SECTION_TITLES).map(([family, title]) => (
      <MeterSection title={title} readings={readings.filter(({ kind }) => kind.family === family)} subject={subject} />
    ))}
  </>
);
