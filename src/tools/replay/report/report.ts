import type { Definition } from "../../../core/limits/definition.ts";
import type { Format } from "../logs/entry.ts";
import type { Finding } from "../logs/findings.ts";

// What a replay finds. `--json` prints it as it is.

export interface LimitReport extends Pick<Definition, "name" | "per" | "unit" | "period" | "burst"> {
  type: Definition["type"] | "fair-share";
  limit: number | "unlimited" | null;
  window?: string;
  /** How much a quota admits past its limit. */
  overage?: number | "unlimited";
  /** False where a log cannot tell what the limit would have done. */
  judged: boolean;
  /** The refusals whose answer would have named this limit. */
  refused: number;
  accounts_refused: number;
  /** For a shadow limit: the requests that it would have refused. */
  shadow_refused?: number;
  /** The most that was asked in one window or period, by whom, and when. */
  peak: number | null;
  peak_by?: string;
  peak_at?: string;
  smallest_limit: number | null;
}

export interface AccountReport {
  account: string;
  requests: number;
  refused: number;
  /** By limit, "no route" and "bad request". */
  by: Record<string, number>;
  first_refused_at: string;
  last_refused_at: string;
}

/** Counts for each step of time. */
export interface Timeline {
  start: string;
  step_ms: number;
  requests: number[];
  refused: number[];
}

export interface PolicyReport {
  policy: string;
  admitted: number;
  /** All refusals, including `no_route` and `bad_request`. */
  refused: number;
  no_route: number;
  bad_request: number;
  /** The limits that applied to at least one request. */
  limits: LimitReport[];
  /** The most refused first. */
  refused_accounts: AccountReport[];
  timeline: Timeline;
  /** What the log cannot tell about this policy, and what was done about it. */
  assumptions: string[];
}

export interface Report extends PolicyReport {
  log: string;
  format: Format["name"];
  columns: Format["columns"];
  requests: number;
  accounts: number;
  from: string;
  to: string;
  skipped: number;
  skipped_lines: Finding[];
  /** Lines that can be read, but are not a client's request. */
  left_out: number;
  left_out_lines: Finding[];
  /** Lines that are replayed, but have a fault that may change the figures. */
  doubtful_lines: Finding[];
  compare?: PolicyReport & { newly_refused: number; newly_admitted: number };
}
