/** Each limit's period and time zone as one text, by the limit's name. Limits with no period are left out. */
export type Calendars = Record<string, string>;

/** When each limit's period or time zone last changed, by the limit's name. */
export type CalendarDates = Record<string, number>;

/** The calendar that a limit had when it was last in force. `since` is absent until a change has been seen. */
export interface KnownCalendar {
  name: string;
  calendar: string;
  since?: number;
}

/** Twice the most limits that a policy can have, which leaves room for those that were dropped and may come back. */
const MAX_KNOWN = 400;

/** The document need not be valid: a push must be able to replace a file that cannot be compiled. */
export function calendarsOf(document: unknown): Calendars {
  const limits = Object.entries(Object(Object(document).limits));
  return Object.fromEntries(
    limits.flatMap(([name, limit]) => {
      const { period, time_zone: timeZone = "" } = Object(limit);
      return typeof period === "string" && typeof timeZone === "string" ? [[name, `${period} ${timeZone}`]] : [];
    }),
  );
}

/** What is known once `calendars` have come into force at the instant `at`. Only a calendar that differs gets that date. */
export function withCalendars(known: KnownCalendar[], calendars: Calendars, at: number): KnownCalendar[] {
  const byName = new Map(known.map((each) => [each.name, each]));
  const inForce = Object.entries(calendars).map(([name, calendar]) => {
    const before = byName.get(name);
    return before?.calendar === calendar ? before : { name, calendar, since: before && at };
  });
  const dropped = known.filter(({ name }) => !Object.hasOwn(calendars, name));
  return [...dropped, ...inForce].slice(-MAX_KNOWN);
}

/** The dates of the limits in `calendars`; undefined if none of them is known to have changed. */
export function datesOf(known: KnownCalendar[], calendars: Calendars): CalendarDates | undefined {
  const dates = known.flatMap(({ name, since }) =>
    since !== undefined && Object.hasOwn(calendars, name) ? [[name, since]] : [],
  );
  return dates.length > 0 ? Object.fromEntries(dates) : undefined;
}
