import { Command } from "commander";
import type { EndedSessions } from "../admin/views.ts";
import { remote } from "./remote.ts";

export const sessions: Command = new Command("sessions").description("manage the console's sessions");

remote(
  sessions.command("end").description("sign everyone out of the console, by replacing the secret of its cookies"),
  async (client) => ({
    data: await client.call<EndedSessions>("DELETE", "/sessions"),
    lines: ["The secret is replaced, and every session of the console has ended."],
  }),
);
