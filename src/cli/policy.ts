import { Command } from "commander";
import { stringify } from "smol-toml";
import type { Policy } from "../admin/views.ts";
import { compileAccepted, compileShared } from "../policy/compile.ts";
import type { Policy as CompiledPolicy } from "../policy/policy.ts";
import type { AdminClient } from "./admin-client.ts";
import { loadPolicy } from "./policy-file.ts";
import { remote } from "./remote.ts";

export const policy: Command = new Command("policy").description("see or replace the policy in force, with no deploy");

export async function policyInForce(client: AdminClient): Promise<CompiledPolicy> {
  const document = (await client.call<Policy>("GET", "/policy")).policy as { routes?: unknown[] };
  // An app that only makes direct calls has a policy with no routes.
  return document.routes?.length ? compileAccepted(document, 0) : compileShared(document, { needsRoutes: false });
}

remote(policy.command("show").description("print the policy in force, as TOML"), async (client) => {
  const current = await client.call<Policy>("GET", "/policy");
  const origin = current.source === "file" ? "the deployed file" : "a push";
  const lines = stringify(current.policy).trimEnd().split("\n");
  return { data: current, lines: [`# Version ${current.version}, from ${origin}`, ...lines] };
});

remote(
  policy.command("push <file>").description("check a TOML or JSON policy, and put it in force"),
  async (client, _, file: string) => {
    const pushed = await client.call<Policy>("PUT", "/policy", (await loadPolicy(file)).document as object);
    return { data: pushed, lines: [`Version ${pushed.version} is in force. It may take a minute to spread.`] };
  },
);
