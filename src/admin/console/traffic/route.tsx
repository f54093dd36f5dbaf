import type { Context } from "hono";
import { getTraffic } from "../../operations/traffic.ts";
import { DEFAULT_RANGE } from "../../reports/traffic.ts";
import { optional } from "../optional.ts";
import { render } from "../parts/layout.tsx";
import { visitOf } from "../visit.ts";
import { RANGES, REFRESH_S, TrafficPage } from "./page.tsx";

/** The console runs no script, so the whole page is loaded again. That does not lengthen the session. */
export async function showTraffic(c: Context): Promise<Response> {
  const { last: asked = "", paused } = c.req.query();
  const last = Object.hasOwn(RANGES, asked) ? asked : DEFAULT_RANGE;
  const traffic = await optional(getTraffic(visitOf(c).backend, { last }));
  const isPaused = paused !== undefined;
  if (!isPaused) c.header("Refresh", String(REFRESH_S));
  return render(c, <TrafficPage {...{ traffic, last, isPaused }} />);
}
