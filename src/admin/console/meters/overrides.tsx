import type { Child, FC } from "hono/jsx";
import { definitionNamed } from "../../../policy/policy.ts";
import { ActionButton, ActionLink } from "../parts/actions.tsx";
import { Section } from "../parts/layout.tsx";
import { Table } from "../parts/table.tsx";
import { type Figures, overridable, overrideState, type Subject, updateOf, useFormQuery } from "../subject.ts";
import { useVisit } from "../visit.ts";
import { dateText, numbersText } from "../wording.ts";

/** A timed override has a row above the standing one that comes back after it. */
export const Overrides: FC<{ subject: Subject; figures: Figures }> = ({ subject, figures }) => {
  const { policy } = useVisit().backend;
  const [needs, from] = [updateOf(subject), useFormQuery(subject)];
  const editable = overridable(policy, subject, figures);
  const rows = Object.entries(figures.overrides).flatMap(([name, { until, standing, ...numbers }]): Child[][] => {
    const definition = definitionNamed(policy, name);
    const query = { ...from, name };
    const state = overrideState(figures, name);
    const row = (shown: typeof numbers, end: string, layer: string, last: Child): Child[] => [
      <strong>{name}</strong>,
      definition ? numbersText(shown, definition.unit) : `${numbersText(shown)} (the policy has no such limit now)`,
      end,
      <div class="row-actions">
        {editable.includes(name) && (
          <ActionLink
            needs={needs}
            path="/limit"
            query={{ ...query, layer }}
            aria-label={`Edit the ${layer} override of ${name}`}
          >
            Edit
          </ActionLink>
        )}
        {last}
      </div>,
    ];
    const remove = (
      <ActionButton
        {...{ needs, query, state }}
        path="/remove-override"
        aria-label={`Remove ${standing ? "both overrides" : "the override"} of ${name}`}
      >
        {standing ? "Remove both" : "Remove"}
      </ActionButton>
    );
    if (!until) return [row(numbers, "No end", "standing", remove)];
    if (!standing) return [row(numbers, dateText(until), "timed", remove)];
    const end = definition && (
      <ActionButton
        {...{ needs, query, state }}
        path="/end-override"
        aria-label={`End now the timed override of ${name}`}
      >
        End now
      </ActionButton>
    );
    return [
      row(numbers, dateText(until), "timed", end),
      row(standing, "Comes back then, with no end", "standing", remove),
    ];
  });
  return rows.length === 0 ? null : (
    <Section title="Overrides">
      <Table columns={["Limit", "Set to", "Until", ""]} rows={rows} />
    </Section>
  );
};
