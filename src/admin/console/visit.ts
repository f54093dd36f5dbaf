import type { Context } from "hono";
import { createContext, useContext } from "hono/jsx";
import type { Action } from "../access/operator.ts";
import type { SessionName } from "../access/sessions.ts";
import type { Policy } from "../api/views.ts";
import type { Backend } from "../backend.ts";
import type { Flash } from "./session/flash.ts";

/** What each of a signed-in operator's pages knows, for the length of a request. */
export interface Visit {
  backend: Backend;
  session: SessionName;
  policy: Policy;
  eventsArePaused: boolean;
  /** The link to this page. For a form that was posted, it is the page that had the form. */
  here: string;
  flash?: Flash;
}

declare module "hono" {
  interface ContextVariableMap {
    visit?: Visit;
  }
}

export const VisitContext = createContext<Visit | undefined>(undefined);

export const visitOf = (c: Context): Visit => c.get("visit") as Visit;
export const useVisit = (): Visit => useContext(VisitContext) as Visit;
export const useMay = (action: Action): boolean => useVisit().backend.operator.may(action);
