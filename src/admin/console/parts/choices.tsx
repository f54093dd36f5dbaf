import type { FC } from "hono/jsx";

export interface Option {
  name: string;
  href: string;
  chosen: boolean;
}

/** Links to the same page with one setting changed. */
export const Choices: FC<{ label: string; options: Option[] }> = ({ label, options }) => (
  <nav class="field" aria-label={label}>
    <span class="label">{label}</span>
    <div class="choices">
      {options.map(({ name, href, chosen }) => (
        <a href={href} aria-current={chosen ? "true" : undefined}>
          {name}
        </a>
      ))}
    </div>
  </nav>
);
