import type { FC } from "hono/jsx";
import { link } from "../links.ts";
import type { Figures, Subject } from "../subject.ts";
import { dateText, numbersText } from "../wording.ts";
import { Form } from "./form.tsx";
import { Section } from "./layout.tsx";
import { Table } from "./table.tsx";

export const Overrides: FC<{ subject: Subject; figures: Figures }> = ({ subject, figures: { overrides, details } }) =>
  Object.keys(overrides).length === 0 ? null : (
    <Section title="Overrides">
      <Table
        columns={["Limit", "Set to", "Until", ""]}
        rows={Object.entries(overrides).map(([name, override]) => [
          <strong>{name}</strong>,
          numbersText(override, details[name]?.unit),
          override.until ? dateText(override.until) : "No end",
          <Form action={link("/operator/remove-override")} hidden={{ ...subject, name }}>
            <button type="submit" class="link" aria-label={`Remove the override of ${name}`}>
              Remove
            </button>
          </Form>,
        ])}
      />
    </Section>
  );
