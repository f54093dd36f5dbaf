import type { FC } from "hono/jsx";
import { endText, waitText } from "../wording.ts";
import type { Prospect } from "./reading.ts";

/** A wait with its end on the clock, which stays true while the page is left open. */
export const Wait: FC<{ until: string }> = ({ until }) => (
  <>
    {waitText(until)}, <time datetime={until}>{endText(until)}</time>
  </>
);

export const Outlook: FC<{ of: Prospect }> = ({ of: [text, at] }) => (
  <>
    {text}
    {at && " "}
    {at && <Wait until={at} />}
  </>
);
