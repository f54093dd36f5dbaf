import type { Limits } from "../core/limits/definition.ts";
import type { Per } from "../core/limits/rule.ts";
import { type Command, type Op, objectName, type Rejected, type Result } from "../core/protocol/commands.ts";
import type { Unavailable } from "../core/protocol/decision.ts";
import type { Profile } from "../core/settings/profile.ts";
import type { LimiterClient } from "../edge/client.ts";
import type { Callers } from "../identity/callers.ts";
import type { Keys } from "../identity/keys.ts";
import type {
  AskDirectory,
  DirectoryCommand,
  DirectoryOp,
  DirectoryResult,
  Loss,
  Push,
} from "../objects/directory/commands.ts";
import type { Policy } from "../policy/policy.ts";
import type { Recent } from "../traffic/live/timeline.ts";
import type { Operator } from "./access/operator.ts";
import { AdminError } from "./error.ts";

const TIMEOUT_MS = 10_000;
const STATUS = { missing: 404, conflict: 409, invalid: 400 } as const;

export interface CurrentPolicy {
  policy: Policy;
  source: "file" | "pushed";
}

/** `replaced` is the version that was in force before. */
export type Pushed = (CurrentPolicy & { replaced?: number }) | { outcome: "loses"; losses: Loss[] } | Unavailable;

export interface PolicyKeeper {
  check(): Promise<CurrentPolicy | Unavailable>;
  push(push: Push): Promise<Pushed>;
}

/** What the operations on the policy work on. It has no policy, so that they can replace one that cannot be read. */
export interface PolicyControl {
  operator: Operator;
  policies: PolicyKeeper;
  directory: AskDirectory;
}

/** What only the gateway has. An app that mounts the middleware keeps its own accounts, keys and policy. */
export interface GatewayParts {
  directory: AskDirectory;
  keys: Keys;
  callers: Callers;
  traffic: { read(lastMs: number): Promise<Recent | Unavailable> };
  source: CurrentPolicy["source"];
}

type Succeeded<Outcome> = Exclude<Outcome, Unavailable | Rejected>;

/** Turns a command's failure into an `AdminError`. */
export function succeeded<Outcome extends object>(result: Outcome): Succeeded<Outcome> {
  const failure = result as Unavailable | Rejected;
  if (failure.outcome === "unavailable") throw new AdminError(503, `Try again: ${failure.cause}`);
  if (failure.outcome === "rejected") throw new AdminError(STATUS[failure.reason], failure.message);
  return result as Succeeded<Outcome>;
}

export async function askDirectory<Name extends DirectoryOp>(
  directory: AskDirectory,
  command: DirectoryCommand<Name> & { op: Name },
): Promise<Succeeded<DirectoryResult<Name>>> {
  return succeeded(await directory<Name>(command, TIMEOUT_MS));
}

/** What the admin operations work on, for the length of one request. */
export class Backend {
  readonly policy: Policy;
  readonly operator: Operator;
  readonly gateway: GatewayParts | undefined;
  readonly #limiter: LimiterClient;

  constructor(limiter: LimiterClient, policy: Policy, operator: Operator, gateway?: GatewayParts) {
    this.#limiter = limiter;
    this.policy = policy;
    this.operator = operator;
    this.gateway = gateway;
  }

  /** A limit with `by` has no one count to show or to set, and is left out. */
  limits(...pers: Per[]): Limits {
    const definitions = [...this.policy.limits.values()].map(({ definition }) => definition);
    const { version, region } = this.policy;
    const placed = !pers.includes("ip");
    return {
      version,
      definitions: definitions.filter(({ per, by }) => pers.includes(per) && !by),
      region: placed ? region : undefined,
    };
  }

  async ask<Name extends Op>(
    object: string,
    command: Command<Name> & { op: Name },
    region: DurableObjectLocationHint | undefined = object.startsWith(objectName("ip"))
      ? undefined
      : this.policy.region,
  ): Promise<Succeeded<Result<Name>>> {
    return succeeded<Result<Name>>(await this.#limiter.ask<Name>(object, command, TIMEOUT_MS, region));
  }

  /** The plan and overrides that an account's or a team's object has. */
  async profileOf(object: string): Promise<Profile> {
    return (await this.ask(object, { op: "view", limits: this.limits() })).profile;
  }

  askDirectory<Name extends DirectoryOp>(
    command: DirectoryCommand<Name> & { op: Name },
  ): Promise<Succeeded<DirectoryResult<Name>>> {
    return askDirectory<Name>((this.gateway as GatewayParts).directory, command);
  }
}
