import { iso } from "../../events/bodies.ts";
import { hashOf } from "../../identity/credential.ts";
import type { Loss, PastPolicy, PolicyVersion } from "../../objects/directory/commands.ts";
import { compilePolicy } from "../../policy/compile.ts";
import { PolicyError } from "../../policy/problems.ts";
import type { Change } from "../access/operator.ts";
import * as inputs from "../api/inputs.ts";
import type * as views from "../api/views.ts";
import { askDirectory, type Backend, type PolicyControl, succeeded } from "../backend.ts";
import { AdminError, invalid, parse } from "../error.ts";

const ORPHANS_TIMEOUT_MS = 2000;

export async function getPolicy(backend: Backend): Promise<views.Policy> {
  const { policy, gateway } = backend;
  // The policy in force is worth showing while the directory is down, though its orphans cannot be.
  const listed = await gateway?.directory({ op: "orphans" }, ORPHANS_TIMEOUT_MS);
  const { orphans = [], fileProblems } = listed?.outcome === "done" ? listed : {};
  const orphaned = orphans.map((orphan) => ({
    ...showLoss(orphan),
    version: orphan.version,
    at: iso(orphan.at),
  }));
  const shown = { version: policy.version, source: gateway?.source ?? "file", policy: policy.document };
  return { ...shown, ...(orphaned.length > 0 && { orphaned }), ...(fileProblems && { file_problems: fileProblems }) };
}

export function putPolicy(control: PolicyControl, document: unknown, query: inputs.DropQuery): Promise<views.Policy> {
  return control.operator.change("policy.push", undefined, () =>
    push(control, document, parse(inputs.dropQuery, query).drop),
  );
}

/** Pushes an earlier version's document. The call must name the version, or a repeat of it would undo it. */
export function rollBack(control: PolicyControl, input: inputs.Rollback): Promise<views.Policy> {
  return control.operator.change("policy.rollback", undefined, async () => {
    const { version, drop } = parse(inputs.rollback, input);
    const found = await findVersion(control, version);
    const change = await push(control, found.document, drop, found.storedNames);
    return { ...change, after: { ...change.after, restored: found.version } };
  });
}

/** What a push of the document would lose. It changes nothing. */
export async function checkPolicy(control: PolicyControl, document: unknown): Promise<views.PolicyCheck> {
  await withProblems(() => compilePolicy(document));
  const hash = await hashOf(JSON.stringify(document));
  const { losses, isDeployed } = await askDirectory(control.directory, { op: "checkPolicy", document, hash });
  const shown = losses.map((loss) => ({
    ...showLoss(loss),
    becomes: loss.becomes === loss.name ? undefined : loss.becomes,
  }));
  return { losses: shown, deployed: isDeployed };
}

export async function listVersions(
  control: PolicyControl,
  input: inputs.PageQuery = {},
): Promise<views.PolicyVersions> {
  const { after, limit } = parse(inputs.page, input);
  const { items, next } = await askDirectory(control.directory, { op: "versions", after, limit });
  return { items: items.map(showVersion), next };
}

/** `version` is a number, or "previous" for the last version that differs from the one in force. */
export async function getVersion(control: PolicyControl, version: string): Promise<views.PastPolicy> {
  const found = await findVersion(
    control,
    version === "previous" ? undefined : parse(inputs.version, version, "version"),
  );
  return { ...showVersion(found), policy: found.document };
}

/** Takes what a deploy lost off the operator's list. What is stored for it stays, and still comes back with `was`. */
export function dismissOrphan(backend: Backend, name: string): Promise<views.Dismissed> {
  return backend.operator.change("policy.dismiss", undefined, async () => {
    const { dismissed } = await backend.askDirectory({ op: "orphans", dismiss: name });
    if (dismissed.length === 0)
      throw new AdminError(404, `No deploy has orphaned anything named ${JSON.stringify(name)}`);
    return { answer: { dismissed: name }, before: { orphaned: dismissed.map(showLoss) } };
  });
}

async function findVersion(control: PolicyControl, version?: number): Promise<PastPolicy> {
  const { found } = await askDirectory(control.directory, { op: "version", version });
  if (found) return found;
  throw new AdminError(
    404,
    version === undefined ? "There is no earlier policy to go back to" : `The history has no version ${version}`,
  );
}

async function push(
  { policies, operator }: PolicyControl,
  document: unknown,
  drop: string[] = [],
  restores?: PolicyVersion["storedNames"],
): Promise<Change<views.Policy>> {
  const sent = { document, drop, actor: operator.name, restores };
  const pushed = succeeded(await withProblems(() => policies.push(sent)));
  if ("losses" in pushed) throw lossError(pushed.losses, drop);
  const { policy, source, replaced } = pushed;
  const { version } = policy;
  return {
    answer: { version, source, policy: policy.document },
    before: { version: replaced },
    after: { version, drop },
  };
}

function lossError(losses: Loss[], dropped: string[]): AdminError {
  const names = [...new Set([...dropped, ...losses.map(({ name }) => name)])].join(",");
  const advice = `To rename a limit or plan, give its old name as its \`was\`. To lose them, ask for it with drop=${names}`;
  const problems = losses.map(({ part, name, message }) => ({ place: `${part}.${name}`, message }));
  return new AdminError(
    409,
    `Nothing was changed. In this policy, ${losses.map(({ message }) => message).join("; ")}. ${advice}`,
    problems,
  );
}

/** Makes a `PolicyError` a 400. */
export async function withProblems<Value>(work: () => Value): Promise<Awaited<Value>> {
  try {
    return await work();
  } catch (error) {
    throw error instanceof PolicyError ? invalid(error.problems) : error;
  }
}

function showLoss({ part, name, message }: Loss): views.Loss {
  return { kind: part === "plans" ? "plan" : "limit", name, message };
}

function showVersion({ version, at, source, actor }: PolicyVersion): views.PolicyVersions["items"][number] {
  return { version, at: iso(at), source, actor };
}
