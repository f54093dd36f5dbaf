import { waitUntil } from "#runtime";
import type { CurrentPolicy, PolicyKeeper, Push, Pushed } from "../admin/backend.ts";
import { type Cache, KV_PATIENCE_MS } from "../identity/cache.ts";
import { hashOf } from "../identity/credential.ts";
import { type Unavailable, unavailable } from "../ledger/decision.ts";
import { log } from "../log/log.ts";
import type { AskDirectory } from "../objects/directory/commands.ts";
import type { PolicyChoice, PolicyCommand } from "../objects/directory/policy.ts";
import { compileAccepted, compilePolicy } from "../policy/compile.ts";
import { REGIONS } from "../policy/schema.ts";
import { parsePolicy } from "../policy/text.ts";
import { within } from "../time/within.ts";

/** A policy this old is checked in the background. Once it is `STALE_AFTER_MS` old, the request waits for the check. */
const CHECK_AFTER_MS = 15_000;
const STALE_AFTER_MS = 50_000;
const TIMEOUT_MS = 2000;
const PUSH_TIMEOUT_MS = 10_000;

interface PolicyFile {
  document: unknown;
  hash: string;
}

/** The policy in force, as one isolate knows it: the deployed file, or one pushed since that deploy. */
export class Policies implements PolicyKeeper {
  readonly #text: string;
  readonly #directory: AskDirectory;
  readonly #cache: Cache;
  readonly #runtimeId: string | undefined;
  #file: PolicyFile | undefined;
  #known: CurrentPolicy | Unavailable | undefined;
  #version = 0;
  #heardFromDirectory = false;
  #checkAt = 0;
  #staleAt = 0;

  constructor(text: string, directory: AskDirectory, cache: Cache, runtimeId?: string) {
    this.#runtimeId = runtimeId;
    this.#text = text;
    this.#directory = directory;
    this.#cache = cache;
  }

  /**
   * The policy in force. While the directory is down, that is the one last read; if none was ever read, the result
   * is `Unavailable`.
   */
  current(): CurrentPolicy | Unavailable | Promise<CurrentPolicy | Unavailable> {
    const now = Date.now();
    if (!this.#known) return this.#start();
    if (now >= this.#staleAt) return this.check();
    if (now >= this.#checkAt) waitUntil(this.check());
    return this.#known;
  }

  /** Asks the directory now. `cachedVersion` is the version that KV was found to hold. */
  async check(cachedVersion?: number): Promise<CurrentPolicy | Unavailable> {
    this.#checkAt = Date.now() + CHECK_AFTER_MS;
    const result = await this.#ask({ cachedVersion }, TIMEOUT_MS);
    // Set after a failure too, so that an outage does not hold up every request.
    this.#staleAt = Date.now() + STALE_AFTER_MS;
    return "policy" in result ? result : (this.#known ?? (result as Unavailable));
  }

  /** Throws a `PolicyError` for an invalid document, and changes nothing. */
  push(push: Push): Promise<Pushed> {
    compilePolicy(push.document);
    return this.#ask({ push }, PUSH_TIMEOUT_MS);
  }

  /** As `check`, but it fails if the directory does. */
  probe(): Promise<Pushed> {
    return this.#ask({}, TIMEOUT_MS);
  }

  /** A new isolate starts from KV, so that its first request need not travel to the directory. */
  async #start(): Promise<CurrentPolicy | Unavailable> {
    const [file, cached] = await Promise.all([
      this.#readFile(),
      within(KV_PATIENCE_MS, this.#cache.read<PolicyChoice>("policy")),
    ]);
    if ("outcome" in file) return file;
    if (this.#heardFromDirectory || cached === undefined) return this.check();
    if (cached?.fileHash !== file.hash) return this.check(0);
    this.#staleAt = Date.now() + STALE_AFTER_MS;
    const adopted = this.#adopt(cached);
    waitUntil(this.check(cached.version));
    return adopted;
  }

  async #ask(fields: Pick<PolicyCommand, "push" | "cachedVersion">, timeoutMs: number): Promise<Pushed> {
    const file = await this.#readFile();
    if ("outcome" in file) return file;
    const command: PolicyCommand = { op: "policy", fileHash: file.hash, runtimeId: this.#runtimeId, ...fields };
    let result = await this.#directory(command, timeoutMs);
    if (result.outcome === "needs-file") result = await this.#directory({ ...command, file: file.document }, timeoutMs);
    if (result.outcome === "needs-file") return unavailable("the directory did not take the policy file");
    if (result.outcome !== "done") return result;
    const { copyFor, ...choice } = result.choice;
    // KV may hold a higher version from a directory that has since been deleted, so the directory's first answer
    // always wins.
    if (!this.#heardFromDirectory && choice.version !== this.#version) this.#version = 0;
    this.#heardFromDirectory = true;
    if (copyFor !== undefined) {
      const copied = this.#cache.put("policy", { ...choice, fileHash: copyFor });
      if (fields.push === undefined) waitUntil(copied);
      else await copied;
    }
    const adopted = this.#adopt(choice);
    return fields.push ? { ...adopted, replaced: result.replaced } : adopted;
  }

  #adopt({ version, document, heritage }: PolicyChoice): CurrentPolicy | Unavailable {
    if (this.#known && version <= this.#version) return this.#known;
    this.#version = version;
    try {
      this.#known =
        document === undefined
          ? { policy: compilePolicy(this.#file?.document, version, heritage), source: "file" }
          : { policy: compileAccepted(document, version, heritage), source: "pushed" };
    } catch (error) {
      this.#known = unreadable(error);
    }
    return this.#known;
  }

  async #readFile(): Promise<PolicyFile | Unavailable> {
    try {
      if (!this.#file) {
        const document = parsePolicy(this.#text, "toml");
        // The hash is of the parsed data, so that editing a comment does not make a new policy.
        this.#file = { document, hash: await hashOf(JSON.stringify(document)) };
      }
      return this.#file;
    } catch (error) {
      return unreadable(error);
    }
  }
}

/** The directory keeps the pushed policy, so only the deployed file can say where the directory is placed. */
export function deployedRegion(text: string): DurableObjectLocationHint | undefined {
  try {
    const { region } = parsePolicy(text, "toml") as { region?: unknown };
    return REGIONS.find((known) => known === region);
  } catch {
    // `Policies` reports a file that cannot be read.
    return undefined;
  }
}

function unreadable(error: unknown): Unavailable {
  const result = unavailable(error);
  log.write({ event: "error", error: "the policy cannot be read", cause: result.cause }, waitUntil);
  return result;
}
