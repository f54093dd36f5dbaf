import { within } from "../../runtime/time.ts";
import { AdminError } from "../error.ts";

const PATIENCE_MS = 4000;

/** For a part that a page can do without. Undefined if its object is down or slow, so that the page still opens. */
export function optional<Part>(reading: Promise<Part>): Promise<Part | undefined> {
  return within(
    PATIENCE_MS,
    reading.catch((error) => (error instanceof AdminError && error.status === 503 ? undefined : Promise.reject(error))),
  );
}
