import type { FC } from "hono/jsx";
import type { Problem } from "../../policy/problems.ts";
import { link, type Query } from "../links.ts";
import { Field } from "../parts/fields.tsx";
import { Form } from "../parts/form.tsx";
import { Heading, Layout, Section } from "../parts/layout.tsx";
import { Meter } from "../parts/meters.tsx";
import { Notice } from "../parts/notice.tsx";
import { type Reading, readingsOf } from "../reading.ts";
import { type Figures, type Subject, subjectLink, subjectName } from "../subject.ts";
import { nowIso } from "../wording.ts";

interface LimitProps {
  subject: Subject;
  figures: Figures;
  name: string;
  /** A form that was refused, and why. */
  sent?: Query;
  problems?: Problem[];
}

const toMinute = (iso: string | undefined): string | undefined => iso?.slice(0, "2000-01-01T00:00".length);

export const LimitPage: FC<LimitProps> = ({ subject, figures, name, sent, problems = [] }) => {
  const reading = readingsOf(figures).find((each) => each.name === name) as Reading;
  // Saving replaces the whole override, so the form starts from all of the present one.
  const { limit, window, burst, overage, until } = figures.overrides[name] ?? {};
  const values: Query = sent ?? {
    limit: limit?.toString(),
    window,
    burst: burst?.toString(),
    overage: overage?.toString(),
    until: toMinute(until),
  };
  const problemAt = (place: string): string | undefined =>
    problems.find((each) => each.place === `overrides.${name}${place}`)?.message;
  const field = (id: string, label: string): { name: string; label: string; value?: string; problem?: string } => {
    const problem = problemAt(`.${id}`);
    return { name: id, label, value: values[id], problem: problem && `This ${problem}.` };
  };
  const overall = problemAt("");
  return (
    <Layout title={`Change ${name}`} signedIn="operator" tab="Accounts">
      <Heading above={<a href={subjectLink(subject)}>{subjectName(subject)}</a>} title={`Change ${name}`} />
      {overall && <Notice tone="danger">{`Not saved: ${name} ${overall}.`}</Notice>}
      <div class="split">
        <Section title="Override">
          <Form class="panel sheet" action={link("/operator/limit")} hidden={{ ...subject, name }}>
            <Field
              {...field("limit", "New limit")}
              hint={`${reading.unit === "bytes" ? "A size such as 5GiB" : "A whole number"}, or “unlimited”. What is already used stays counted.`}
              autofocus
            />
            {reading.window && (
              <Field {...field("window", "Window (optional)")} hint="Such as 10s or 1m. Empty for the usual window." />
            )}
            {reading.kind.hasBurst && (
              <Field {...field("burst", "Burst (optional)")} hint="The most at one time. Empty for the usual burst." />
            )}
            {reading.kind.hasOverage && (reading.per === "account" || reading.per === "key") && (
              <Field
                {...field("overage", "Overage (optional)")}
                hint="How much more is admitted past the limit, or “unlimited”. 0 for none, empty for the usual overage."
              />
            )}
            <Field
              {...field("until", "Until, in UTC (optional)")}
              type="datetime-local"
              min={toMinute(nowIso())}
              hint="The usual limit comes back at this time."
            />
            <div class="actions">
              <button type="submit" class="button primary">
                Save override
              </button>
              <a class="button" href={subjectLink(subject)}>
                Cancel
              </a>
            </div>
          </Form>
        </Section>
        <Section title="In force now">
          <Meter reading={reading} />
        </Section>
      </div>
    </Layout>
  );
};
