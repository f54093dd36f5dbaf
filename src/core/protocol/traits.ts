import { isShared } from "../limits/definition.ts";
import type { Admit, Command, Op } from "./commands.ts";

/** What the Worker, the runner and the ledger need to know of a command, apart from how to carry it out. */
type Trait =
  /** It never waits for a team or the platform, so it need not queue behind commands that do. */
  | "staysHere"
  /** It may let a request pass that an isolate would go on refusing by itself. */
  | "endsRefusals"
  /** It may take away what a lease was granted on, or needs to know what leases used. So it waits for them. */
  | "endsLeases"
  /** Its limits give counters their numbers, which must still be known when a period ends. */
  | "storesDefinitions"
  /** It waits until every period that has ended is closed, since those close under the settings that they ended with. */
  | "awaitsClosings"
  /** It is an operator's change, which the account must not forget. */
  | "makesLasting"
  /** If it has a caller, the key is checked first. */
  | "checksCaller"
  /** It shows refusals, so an isolate first sends those that it has counted. */
  | "showsRefusals"
  /** It works on the stored rows, so no other command's changes may be waiting in memory. */
  | "runsAlone";

type Traits<Name extends Op> = Partial<Record<Trait, true | ((command: Command<Name>) => boolean)>>;

const hasNoShared = ({ limits }: Pick<Admit, "limits">): boolean =>
  !limits.definitions.some(({ per }) => isShared(per));

const TRAITS: { [Name in Op]: Traits<Name> } = {
  admit: { staysHere: hasNoShared },
  check: { staysHere: hasNoShared },
  update: {
    staysHere: ({ admission }) => hasNoShared(admission),
    // No refusal is repeated for a limit with `count_on`. Any other limit is given back only by a cancelled job.
    endsRefusals: ({ admission, before, after }) =>
      admission.limits.definitions.some(
        ({ name, countOn }) => !countOn && after.uncounted.includes(name) && !before.uncounted.includes(name),
      ),
  },
  renew: {},
  cancel: {},
  settle: { makesLasting: true, endsRefusals: ({ release }) => !release },
  unsettled: {},

  lease: { staysHere: true },
  return: { staysHere: true },

  report: {},
  recall: {},
  collect: {},
  carry: {},
  join: {},
  leave: {},
  members: {},
  storeTeam: {},

  storeDefinitions: { awaitsClosings: true },
  addKey: { makesLasting: true, endsRefusals: true, storesDefinitions: true },
  changeKey: {
    makesLasting: true,
    endsRefusals: true,
    endsLeases: true,
    storesDefinitions: true,
    awaitsClosings: true,
  },
  configure: {
    makesLasting: true,
    endsRefusals: true,
    endsLeases: true,
    storesDefinitions: true,
    awaitsClosings: true,
  },
  reset: {
    makesLasting: ({ used }) => Object.values(used).some(Boolean),
    endsRefusals: true,
    endsLeases: true,
    storesDefinitions: true,
  },
  deposit: { makesLasting: true, endsRefusals: true, endsLeases: ({ amount }) => amount < 0, storesDefinitions: true },
  reverse: { endsRefusals: true, endsLeases: true, storesDefinitions: true },
  erase: { endsRefusals: true, endsLeases: true },

  key: {},
  keys: {},
  view: {},
  viewValue: {},
  viewOwn: {},
  holds: {},

  refused: {},
  refusal: { checksCaller: true, showsRefusals: true },
  usage: { checksCaller: true, showsRefusals: true },
  periods: { checksCaller: true, awaitsClosings: true },
  requests: { checksCaller: true },
  request: { checksCaller: true },
  deposits: {},

  events: {},
  takeEvents: {},
  pause: {},

  // No lease would come back to a restored account.
  save: { runsAlone: true, endsLeases: ({ after }) => after === undefined },
  load: { runsAlone: true, endsRefusals: true },
  rejoin: {},
  reconcile: {},
  ping: {},
};

/** A command that this release does not know has no traits. */
export function has(command: Command, trait: Trait): boolean {
  const given = (TRAITS[command.op] as Traits<Op> | undefined)?.[trait];
  return given === true || (given?.(command) ?? false);
}
