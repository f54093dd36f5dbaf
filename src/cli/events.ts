import { Command } from "commander";
import { MAX_PAGE_SIZE } from "../admin/inputs.ts";
import type { Events } from "../admin/views.ts";
import { counted } from "../table/figures.ts";
import { columns } from "./output.ts";
import { remote } from "./remote.ts";

type Event = Events["items"][number];

interface Choice {
  account?: string;
  id?: string;
}

const NONE = "No undelivered events";

export const events: Command = new Command("events").description("list undelivered events, and send them again");

function withChoice(command: Command): Command {
  return command.option("--account <id>", "only this account's events").option("--id <event-id>", "only this event");
}

remote(
  withChoice(events.command("list").description("list the events that have not been delivered")),
  async (client, { account, id }: Choice) => {
    const all = await client.list<Event>("/events", "items", { account, id });
    const table = columns([
      ["Event", "Type", "About", "Made", "Attempts", "Next attempt", "Last error"],
      ...all.map((event) => [
        event.id,
        event.type,
        subjectOf(event),
        event.timestamp,
        event.attempts,
        event.next_attempt_at ?? "paused",
        event.error ?? "",
      ]),
    ]);
    return { data: { events: all }, lines: all.length > 0 ? table : [NONE] };
  },
);

remote(
  withChoice(
    events.command("resend").description("try undelivered events again now, and end a pause: all, or those chosen"),
  ),
  async (client, { account, id }: Choice) => {
    const resent: Event[] = [];
    let after: string | undefined;
    do {
      const page = await client.call<Events>("POST", "/events/resend", { account, id, after, limit: MAX_PAGE_SIZE });
      resent.push(...page.items);
      after = page.next;
    } while (after !== undefined);
    const summary = `Sending ${counted(resent.length, "event")} again. \`esclusa events list\` shows any that still fail.`;
    return { data: { events: resent }, lines: [resent.length > 0 ? summary : NONE] };
  },
);

function subjectOf({ data: { account, team } }: Event): string {
  if (account !== undefined) return `account ${account}`;
  return team === undefined ? "the platform" : `team ${team}`;
}
