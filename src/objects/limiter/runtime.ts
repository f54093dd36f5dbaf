import type { Command, Result } from "../../core/protocol/commands.ts";
import type { Deliver } from "../../events/webhook.ts";
import type { LogLine } from "../../runtime/log.ts";
import type { Storage } from "../storage.ts";

/** All that an object needs of its surroundings, so that a simulation or a test can stand in for workerd. */
export interface Runtime {
  /** The object's name, as `objectName` makes it. */
  name: string;
  storage: Storage;
  now(): number;
  /** Runs commands in another object. */
  call(object: string, commands: Command[]): Promise<Result[]>;
  setAlarm(at: number): void;
  /** Runs `work` after `ms`, unless the object has lost its memory by then. */
  after(ms: number, work: () => void): void;
  log(line: LogLine): void;
  /** Absent if nobody receives events. */
  deliver?: Deliver;
}

/** How long an object may spend on other objects when it is called by one. */
export const PEER_BUDGET_MS = 2500;
