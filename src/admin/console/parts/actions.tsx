import type { FC, PropsWithChildren } from "hono/jsx";
import type { Action } from "../../access/operator.ts";
import { link, type Query } from "../links.ts";
import { useMay } from "../visit.ts";
import { Form } from "./form.tsx";

interface ActionProps {
  /** It is offered only to an operator whose role allows this. */
  needs: Action;
  path: string;
  query?: Query;
  "aria-label"?: string;
}

/** A link to the form of a change. */
export const ActionLink: FC<PropsWithChildren<ActionProps & { class?: string }>> = ({ needs, path, query, ...rest }) =>
  useMay(needs) ? <a href={link(`/operator${path}`, query)} {...rest} /> : null;

/** A change that needs no form. */
export const ActionButton: FC<PropsWithChildren<ActionProps>> = ({ needs, path, query, ...rest }) =>
  useMay(needs) ? (
    <Form action={link(`/operator${path}`)} hidden={query}>
      <button type="submit" class="link" {...rest} />
    </Form>
  ) : null;
