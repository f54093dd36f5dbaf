import type { FC, JSX } from "hono/jsx";

export type FieldProps = JSX.IntrinsicElements["input"] & {
  name: string;
  label: string;
  hint?: string;
  problem?: string;
};

export const Field: FC<FieldProps> = ({ name, label, hint, problem, ...input }) => (
  <div class="field">
    <label for={name}>{label}</label>
    <input
      id={name}
      name={name}
      autocomplete="off"
      autocapitalize="none"
      spellcheck={false}
      aria-invalid={problem ? "true" : undefined}
      aria-describedby={(problem ?? hint) ? `${name}-note` : undefined}
      {...input}
    />
    {(problem ?? hint) && (
      <p id={`${name}-note`} class={problem ? "problem" : "hint"} role={problem ? "alert" : undefined}>
        {problem ?? hint}
      </p>
    )}
  </div>
);
