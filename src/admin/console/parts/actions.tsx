import type { FC, PropsWithChildren } from "hono/jsx";
import type { Action } from "../../access/operator.ts";
import { link, type Query } from "../links.ts";
import { useMay } from "../visit.ts";
import { ChangeForm } from "./form.tsx";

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

/** A change that needs no page. It is carried out only while its `state` is the one that is given here. */
export const ActionButton: FC<PropsWithChildren<ActionProps & { state?: Query }>> = ({
  needs,
  path,
  query,
  state,
  ...rest
}) =>
  useMay(needs) ? (
    <ChangeForm action={link(`/operator${path}`)} hidden={query} state={state}>
      <button type="submit" class="link" {...rest} />
    </ChangeForm>
  ) : null;
