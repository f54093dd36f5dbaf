import { DAY_MS } from "../../core/limits/calendar.ts";
import { Ambiguous } from "./cells.ts";

export type DateOrder = "dmy" | "mdy";

const MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
/** Seconds, milliseconds, microseconds or nanoseconds, told apart by their length. */
const UNIX = /^(\d{9,10})(?:[.,](\d+)|(\d{3})(?:\d{3}){0,2}(?:\.\d+)?)?$/;
const CLOCK =
  /^(.{6,32}?)(?:T|:| @ |,?\s+)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?\s*([AP]M)?\s*(Z|UTC|GMT)?\s*(?:([+-])(\d\d):?(\d\d)?(?: [A-Z]{3,5}| \(.+\))?)?$/i;
const UTC_TIME = /^2\d{3}-\d\d-\d\dT(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d{1,9})?Z$/;
const YEAR_FIRST = /^(\d{4})[-/.](\d\d?)[-/.](\d\d?)$/;
const YEAR_LAST = /^(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)$/;
const NAMED =
  /^(?:[a-z]+, |(?:mon|tue|wed|thu|fri|sat|sun) )?(?:(\d\d?)[-/ ]([a-z]{3,9})|([a-z]{3,9}) (\d\d?),?)[-/ ](\d{4}|\d\d)$/i;
/** A spreadsheet's count of days, with the time of day as its fraction. */
const SERIAL = /^(\d{5}|2958465|\d\d[,.'’\s]\d{3}(?=[.,]))(?:[.,](\d+))?$/;
/** A spreadsheet's time of day with no date. It writes the first seconds of a day with an exponent. */
const DAY_FRACTION = /^(?:0|0?[.,](\d+)|[1-9](?:[.,]\d+)?E-\d\d?)$/i;
const SERIAL_ZERO = Date.UTC(1899, 11, 30);

/** Reads times as servers, databases and spreadsheets write them. It gives milliseconds, and cuts off what is finer. */
export class TimeReader {
  /** Some time had no zone, and was read as UTC. */
  zoneless = false;
  /** Some time was a spreadsheet's serial date. */
  serial = false;
  readonly #order: DateOrder | undefined;
  /** The order of day and month in the first date that could be read only one way. */
  #seenOrder: DateOrder | undefined;
  #date = "";
  #midnight: number | undefined;

  constructor(order: DateOrder | undefined) {
    this.#order = order;
  }

  /** Undefined if the text is no time. Throws `Ambiguous` for the likes of 01/02/2024. */
  read(text: string): number | undefined {
    const unix = UNIX.exec(text);
    if (unix) return Number(unix[1]) * 1000 + milliseconds(unix[2] ?? unix[3]);
    // Most logs have RFC 3339 in UTC, and most lines the date of the one before, which was checked then.
    if (this.#midnight !== undefined && UTC_TIME.test(text) && text.slice(0, 10) === this.#date)
      return Date.parse(text);
    const found = text.length <= 100 && CLOCK.exec(text);
    if (!found) return this.#readSerial(text);
    const [, date = "", hour, minute, second = "0", fraction, half, utc, sign, zoneHours = "0", zoneMinutes = "0"] =
      found;
    if (date !== this.#date) [this.#midnight, this.#date] = [this.#readDate(date), date];
    if (this.#midnight === undefined) return undefined;
    if (Number(hour) > (half ? 12 : 23) || Number(minute) > 59 || Number(second) > 60) return undefined;
    if (!utc && !sign) this.zoneless = true;
    const hours = half ? (Number(hour) % 12) + (half.toUpperCase() === "PM" ? 12 : 0) : Number(hour);
    const offset = (sign === "-" ? -1 : 1) * (Number(zoneHours) * 60 + Number(zoneMinutes));
    return (
      this.#midnight + ((hours * 60 + Number(minute) - offset) * 60 + Number(second)) * 1000 + milliseconds(fraction)
    );
  }

  /** As `read`, but a date with no time of day stands for its start. */
  readDay(text: string): number | undefined {
    return this.read(text) ?? this.read(`${text.replace(/^(\d{4})(\d\d)(\d\d)$/, "$1-$2-$3")} 00:00`);
  }

  /** Reads a time that may have only the time of day, with the date from another column. */
  readOn(date: string, time: string): number | undefined {
    if (/^\d\d?:/.test(time)) {
      const day = this.#readSerial(date);
      return this.read(`${day === undefined ? date : new Date(day).toISOString().slice(0, 10)} ${time}`);
    }
    const fraction = DAY_FRACTION.exec(time);
    if (!fraction) return this.read(time);
    const day = this.readDay(date);
    const digits = fraction[1] ?? Number(time.replace(",", ".")).toFixed(9).slice(2);
    return day === undefined ? undefined : day - (day % DAY_MS) + timeOfDay(digits);
  }

  #readSerial(text: string): number | undefined {
    const [, days, fraction = ""] = SERIAL.exec(text) ?? [];
    if (days === undefined) return undefined;
    const day = SERIAL_ZERO + Number(days.replace(/\D/, "")) * DAY_MS;
    const year = new Date(day).getUTCFullYear();
    // Outside these years the number is more likely a duration, such as 86400. Databases write 9999 for "never".
    if (year <= 1970 || (year > 2100 && year !== 9999)) return undefined;
    this.serial = true;
    this.zoneless = true;
    return day + timeOfDay(fraction);
  }

  #readDate(text: string): number | undefined {
    const iso = YEAR_FIRST.exec(text);
    if (iso) return midnight(Number(iso[1]), Number(iso[2]), Number(iso[3]));
    const named = NAMED.exec(text);
    if (named) {
      const month = MONTHS.indexOf((named[2] ?? named[3] ?? "").slice(0, 3).toLowerCase()) + 1;
      return midnight(Number(named[5]), month, Number(named[1] ?? named[4]));
    }
    const [, a, mark, b, year] = YEAR_LAST.exec(text) ?? [];
    if (year === undefined) return undefined;
    const dmy = midnight(Number(year), Number(b), Number(a));
    const mdy = midnight(Number(year), Number(a), Number(b));
    // A date with dots, such as 01.02.2024, is read with the day first.
    const order = this.#order ?? (mark === "." ? "dmy" : undefined);
    if (order) return order === "dmy" ? dmy : mdy;
    if (dmy === mdy) return dmy;
    const only = dmy === undefined ? "mdy" : mdy === undefined ? "dmy" : undefined;
    this.#seenOrder ??= only;
    if (only && only === this.#seenOrder) return dmy ?? mdy;
    if (only) throw new Ambiguous("has the day and the month in another order than an earlier line");
    throw new Ambiguous("could have the day or the month first. Add --date-order dmy or --date-order mdy");
  }
}

function milliseconds(fraction: string | undefined): number {
  return fraction === undefined ? 0 : Number(fraction.slice(0, 3).padEnd(3, "0"));
}

/** A spreadsheet rounds the fraction of a day, so a whole second is taken where the digits allow one. */
function timeOfDay(digits: string): number {
  const exact = Number(`0.${digits}`) * DAY_MS;
  const second = Math.round(exact / 1000) * 1000;
  return Math.abs(exact - second) < DAY_MS / 10 ** digits.length ? second : Math.round(exact);
}

function midnight(year: number, month: number, day: number): number | undefined {
  const date = new Date(Date.UTC(year < 100 ? 2000 + year : year, month - 1, day));
  // The ledger's clock starts in 1970, and a date in or before that year is taken for a missing value.
  const real = date.getUTCMonth() === month - 1 && date.getUTCDate() === day && date.getUTCFullYear() > 1970;
  return real ? date.getTime() : undefined;
}
