import { waitUntil } from "#runtime";
import type { CurrentPolicy, PolicyKeeper, Pushed } from "../admin/backend.ts";
import { type Unavailable, unavailable } from "../core/protocol/decision.ts";
import { type Cache, KV_PATIENCE_MS } from "../identity/cache.ts";
import { readBundledFile } from "../objects/directory/bundled-file.ts";
import { type AskDirectory, POLICY_COPY, type PolicyInForce, type Push } from "../objects/directory/commands.ts";
import { compileAccepted, compilePolicy } from "../policy/compile.ts";
import { REGIONS } from "../policy/schema.ts";
import { parsePolicy } from "../policy/text.ts";
import { log } from "../runtime/log.ts";
import { within } from "../runtime/time.ts";

/** A policy this old is checked in the background. Once it is `STALE_AFTER_MS` old, the request waits for the check. */
const CHECK_AFTER_MS = 15_000;
const STALE_AFTER_MS = 50_000;
const TIMEOUT_MS = 2000;
const PUSH_TIMEOUT_MS = 10_000;
/** KV can show an old entry, or none, for a minute or more after a write. */
const KV_LAG_MS = 120_000;

type Current = CurrentPolicy | Unavailable;

/** The directory's policy, as one isolate knows it. */
export class Policies implements PolicyKeeper {
  readonly #bundledToml: string;
  readonly #directory: AskDirectory;
  readonly #cache: Cache;
  #known: { inForce: PolicyInForce; compiled: Current } | undefined;
  #checkAt = 0;
  #staleAt = 0;

  constructor(bundledToml: string, directory: AskDirectory, cache: Cache) {
    this.#bundledToml = bundledToml;
    this.#directory = directory;
    this.#cache = cache;
  }

  /** The policy in force. While the directory is down, that is the one last read, if any was. */
  current(): Current | Promise<Current> {
    const now = Date.now();
    if (!this.#known) return this.#start();
    if (now >= this.#staleAt) return this.check();
    if (now >= this.#checkAt) waitUntil(this.check());
    return this.#known.compiled;
  }

  /** As `current`, but it asks the directory now. */
  async check(): Promise<Current> {
    this.#checkAt = Date.now() + CHECK_AFTER_MS;
    const result = await this.probe();
    // Set after a failure too, so that an outage does not hold up every request.
    this.#staleAt = Date.now() + STALE_AFTER_MS;
    return this.#known?.compiled ?? result;
  }

  /** As `check`, but it fails if the directory does. */
  async probe(): Promise<Current> {
    const last = this.#known?.inForce;
    const known = last && { version: last.version, at: last.at };
    const result = await this.#directory<"policy">({ op: "policy", known }, TIMEOUT_MS);
    return result.outcome === "done" ? this.#useNewer(result.inForce ?? (last as PolicyInForce)) : result;
  }

  /** Throws a `PolicyError` for an invalid document, and changes nothing. */
  async push(push: Push): Promise<Pushed> {
    compilePolicy(push.document);
    const result = await this.#directory<"pushPolicy">({ op: "pushPolicy", ...push }, PUSH_TIMEOUT_MS);
    return result.outcome === "done" ? { ...this.#useNewer(result.inForce), replaced: result.replaced } : result;
  }

  /** A new isolate starts from KV, so that its first request need not travel to the directory. */
  async #start(): Promise<Current> {
    const [file, copy] = await Promise.all([
      readBundledFile(this.#bundledToml),
      within(KV_PATIENCE_MS, this.#cache.read<PolicyInForce>(POLICY_COPY)),
    ]);
    const copied = copy && this.#useNewer(copy);
    const checked = this.check();
    waitUntil(checked.then(() => this.#repair(copy)));
    // A copy that was made under another file is probably from before a deploy. It serves only if the directory is down.
    if (!copied || copy.deployed !== file.hash) return checked;
    this.#staleAt = Date.now() + STALE_AFTER_MS;
    return copied;
  }

  /** The directory writes the copy once. If that failed, or KV was emptied, a new isolate writes it again. */
  async #repair(copy: PolicyInForce | null | undefined): Promise<void> {
    const inForce = this.#known?.inForce;
    if (!inForce || copy === undefined || !isNewer(inForce, copy)) return;
    if (Date.now() - inForce.at >= KV_LAG_MS) await this.#cache.put(POLICY_COPY, inForce);
  }

  #useNewer(inForce: PolicyInForce): Current {
    if (!this.#known || isNewer(inForce, this.#known.inForce)) this.#known = { inForce, compiled: compile(inForce) };
    return this.#known.compiled;
  }
}

/** The time counts too, because KV may hold a higher version from a directory that has since been deleted. */
function isNewer({ version, at }: PolicyInForce, other: PolicyInForce | null): boolean {
  // Put this way round, it also holds against an entry of KV that is no policy.
  return !(other && version <= other.version && at <= other.at);
}

function compile({ document, version, storedNames, source }: PolicyInForce): Current {
  try {
    return { policy: compileAccepted(document, version, storedNames), source };
  } catch (error) {
    const result = unavailable(error);
    log.write({ event: "error", error: "the policy cannot be read", cause: result.cause }, waitUntil);
    return result;
  }
}

/** The directory holds the policy, so only the deployed file can say where the directory is placed. */
export function deployedRegion(text: string): DurableObjectLocationHint | undefined {
  try {
    const { region } = parsePolicy(text, "toml") as { region?: unknown };
    return REGIONS.find((known) => known === region);
  } catch {
    // The directory reports a file that cannot be read.
    return undefined;
  }
}
