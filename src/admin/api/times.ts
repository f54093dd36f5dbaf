import * as v from "valibot";

// Patterns, so that the OpenAPI document refuses a day such as 02-30 too. Valibot's own checks let it pass.
const LEAP_DAY = String.raw`(?:\d\d(?:0[48]|[2468][048]|[13579][26])|(?:[02468][048]|[13579][26])00)-02-29`;
const OTHER_DAY = String.raw`\d{4}-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)`;
const DAY = `(?:${LEAP_DAY}|${OTHER_DAY})`;
const MINUTE = String.raw`(?:[01]\d|2[0-3]):[0-5]\d`;
const TIME = String.raw`${DAY}T${MINUTE}:[0-5]\d(?:\.\d+)?`;

/** What stands for a time in a grant's `expires_at`. */
export const NO_END = "never";
export const PERIOD_END = "period-end";

const formatted = (format: string, pattern: string) => (message?: v.ErrorMessage<v.GenericIssue>) =>
  v.pipe(v.string(message), v.regex(new RegExp(`^${pattern}$`), message), v.metadata({ format }));

export const isoDay = formatted("date", DAY);
export const utcTime = formatted("date-time", `${TIME}Z`);
export const zonedTime = formatted("date-time", `${TIME}(?:Z|[+-]${MINUTE})`);
