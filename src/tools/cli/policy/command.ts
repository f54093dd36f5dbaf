import { Command } from "commander";
import { stringify } from "smol-toml";
import type { PastPolicy, Policy, PolicyCheck, PolicyVersions } from "../../../admin/api/views.ts";
import { compileAccepted, compileShared } from "../../../policy/compile.ts";
import type { Policy as CompiledPolicy } from "../../../policy/policy.ts";
import { problemText } from "../../../policy/problems.ts";
import { dropOption, positive } from "../arguments.ts";
import { columns, printErrors } from "../output.ts";
import { type Outcome, remote } from "../remote/action.ts";
import { type AdminClient, CallError, Refusal } from "../remote/admin-client.ts";
import { changeLines, policyChanges } from "./diff.ts";
import { loadPolicy } from "./file.ts";
import { lossLines } from "./losses.ts";

const SOURCES = { file: "the deployed file", pushed: "a push" };

export const policy: Command = new Command("policy").description("see, compare, push or roll back the policy in force");

export async function policyInForce(client: AdminClient): Promise<CompiledPolicy> {
  const document = (await client.call<Policy>("GET", "/policy")).policy as { routes?: unknown[] };
  // An app that only makes direct calls has a policy with no routes.
  return document.routes?.length ? compileAccepted(document, 0) : compileShared(document, { needsRoutes: false });
}

remote(
  policy
    .command("show")
    .description("print the policy in force, as TOML")
    .option("--version <number>", "print this version from the history", positive),
  async (client, { version, json }: { version?: number; json?: boolean }) => {
    const shown = await client.call<Policy | PastPolicy>("GET", version ? `/policy/history/${version}` : "/policy");
    // These go to stderr, so that the output can be saved and pushed.
    if ("orphaned" in shown && !json) printErrors(orphanLines(shown));
    if ("file_problems" in shown && shown.file_problems && !json)
      printErrors(["The deployed file is invalid, so it is not in force:", ...shown.file_problems.map(problemText)]);
    const lines = stringify(shown.policy).trimEnd().split("\n");
    return { data: shown, lines: [`# Version ${shown.version}, from ${SOURCES[shown.source]}`, ...lines] };
  },
);

remote(
  policy.command("diff <file>").description("show how a policy differs from the one in force, and what it would lose"),
  async (client, _, file: string) => {
    const document = (await loadPolicy(file)).document as object;
    const check = await client.call<PolicyCheck>("POST", "/policy/check", document);
    const { version, policy: inForce } = await client.call<Policy>("GET", "/policy");
    const changes = policyChanges(inForce, document);
    const summary = `${file} ${changes.length > 0 ? "differs from" : "is the same as"} version ${version}, which is in force.`;
    const losses = check.losses.length > 0 ? ["", ...lossLines(check.losses)] : [];
    return { data: { version, changes, ...check }, lines: [summary, ...changeLines(changes), ...losses] };
  },
);

remote(
  policy.command("push <file>").description("check a TOML or JSON policy, and put it in force").addOption(dropOption()),
  async (client, { drop = [] }: { drop?: string[] }, file: string) => {
    const document = (await loadPolicy(file)).document as object;
    const query = new URLSearchParams({ drop: drop.join(",") });
    return putInForce(client.call<Policy>("PUT", `/policy?${query}`, document), drop);
  },
);

remote(policy.command("history").description("list the policy's versions, the newest first"), async (client) => {
  const versions = await client.list<PolicyVersions["items"][number]>("/policy/history", "items");
  const rows = versions.map(({ version, at, source, actor = "" }) => [String(version), at, SOURCES[source], actor]);
  return { data: { versions }, lines: columns([["Version", "Since", "From", "By"], ...rows]) };
});

remote(
  policy
    .command("rollback")
    .description("push an earlier version again")
    .argument("[version]", "a number from the history (default: the last that differs from the one in force)", positive)
    .addOption(dropOption()),
  async (client, { drop = [] }: { drop?: string[] }, given?: number) => {
    const version = given ?? (await client.call<PastPolicy>("GET", "/policy/history/previous")).version;
    const call = client.call<Policy>("POST", "/policy/rollback", { version, drop }, "safe").catch((error) => {
      if (!(error instanceof CallError) || (error.status ?? 503) < 500) throw error;
      throw new Error(
        `${error.message}\nIt may have worked. To make sure, run \`esclusa policy rollback ${version}\`.`,
      );
    });
    const { data, lines } = await putInForce(call, drop);
    return { data, lines: [`Rolled back to version ${version}.`, ...lines] };
  },
);

async function putInForce(call: Promise<Policy>, drop: string[]): Promise<Outcome> {
  try {
    const pushed = await call;
    return { data: pushed, lines: [`Version ${pushed.version} is in force. It may take a minute to spread.`] };
  } catch (error) {
    if (!(error instanceof Refusal && error.status === 409 && error.problems.length > 0)) throw error;
    const losses = error.problems.map(({ place, message }) => ({ name: place.replace(/^\w+\./, ""), message }));
    throw new Error(["Nothing was changed.", ...lossLines(losses, drop)].join("\n"));
  }
}

function orphanLines({ orphaned = [] }: Policy): string[] {
  return [
    ...orphaned.map(({ version, at, message }) => `Orphaned by the deploy of version ${version}, at ${at}: ${message}`),
    `To bring one back, give its successor was = "${orphaned[0]?.name}". \`esclusa policy dismiss NAME\` stops listing it.`,
  ];
}
