import { RecentMap } from "../../runtime/recent-map.ts";
import { type Definition, type Limits, textOf } from "../limits/definition.ts";
import type { LimitStatus, Source } from "../limits/status.ts";
import type { Admit } from "./commands.ts";
import type { Admitted } from "./decision.ts";

// A batch and its answers travel as JSON text. Most commands carry one of a few sets of limits, with every plan's
// numbers. So each set travels once, as a line of a second text, and a command gives that line's number. An admission
// comes back without what its limits already say.

/** A result for each command. A busy object adds how many commands it wants in each call. */
export type Answers<Result> = Result[] | [...results: Result[], batchSize: number];

/** An update has its limits in its admission. */
type Carrier<Carried> = { op?: string; limits?: Carried; admission?: { limits: Carried } };

/** The place of a status's limit among the command's, its numbers, and whatever else it has. */
type PackedStatus = [
  index: number,
  source: Source,
  limit: number,
  used: number,
  held: number,
  remaining: number,
  cost: number,
  waitMs: number,
  rest: Partial<LimitStatus>,
];
type PackedAdmission = [at: number, mark: Admitted["mark"], limits: PackedStatus[], keyTerms?: Admitted["keyTerms"]];

/** Objects in one isolate read the same few sets again and again. */
const parsed = new RecentMap<string, Limits[]>(64);

export function packBatch(commands: object[]): [batch: string, limits: string] {
  const lines: string[] = [];
  const pack = (command: Carrier<Limits>): object => {
    if (command.admission) return { ...command, admission: pack(command.admission) };
    if (!command.limits) return command;
    const text = textOf(command.limits);
    const line = lines.indexOf(text);
    return { ...command, limits: line >= 0 ? line : lines.push(text) - 1 };
  };
  return [JSON.stringify(commands.map(pack)), lines.join("\n")];
}

export function unpackBatch<Command>(batch: string, limits = ""): Command[] {
  const sets = limits === "" ? [] : setsIn(limits);
  const commands = JSON.parse(batch) as Carrier<Limits | number>[];
  for (const command of commands) {
    const carrier = command.admission ?? command;
    if (typeof carrier.limits === "number") carrier.limits = sets[carrier.limits];
  }
  return commands as Command[];
}

/** Equal texts give the same object, so that what is worked out for a set of limits can be kept with it. */
function setsIn(text: string): Limits[] {
  let sets = parsed.get(text);
  if (!sets) {
    sets = text.includes("\n") ? text.split("\n").flatMap(setsIn) : [JSON.parse(text) as Limits];
    parsed.set(text, sets);
  }
  return sets;
}

export function packAnswers(commands: object[], results: { outcome: string }[], batchSize: number): string {
  const answers: unknown[] = results.map((result, index) =>
    result.outcome === "admitted" ? packAdmission(result as Admitted, commands[index] as Admit) : result,
  );
  if (batchSize > 1) answers.push(batchSize);
  return JSON.stringify(answers);
}

export function unpackAnswers<Result>(commands: object[], text: string): Answers<Result> {
  return (JSON.parse(text) as unknown[]).map((answer, index) =>
    Array.isArray(answer) ? unpackAdmission(answer as PackedAdmission, commands[index] as Admit) : answer,
  ) as Answers<Result>;
}

function packAdmission({ at, mark, limits, keyTerms }: Admitted, { limits: { definitions } }: Admit): PackedAdmission {
  const statuses = limits.map((status): PackedStatus => {
    const { name, type, per: _, unit: __, source, limit, used, held, remaining, cost, waitMs, ...rest } = status;
    const index = definitions.findIndex((each) => each.name === name);
    // The object may know a newer definition, of another type.
    const more = type === definitions[index]?.type ? rest : { ...rest, type };
    return [index, source, limit, used, held, remaining, cost, waitMs, more];
  });
  return keyTerms ? [at, mark, statuses, keyTerms] : [at, mark, statuses];
}

function unpackAdmission(
  [at, mark, statuses, keyTerms]: PackedAdmission,
  { limits: { definitions } }: Admit,
): Admitted {
  const limits = statuses.map(([index, source, limit, used, held, remaining, cost, waitMs, rest]): LimitStatus => {
    const { name, type, per, unit } = definitions[index] as Definition;
    return Object.assign({ name, type, per, unit, source, limit, used, held, remaining, cost, waitMs }, rest);
  });
  return { outcome: "admitted", at, mark: mark ?? undefined, limits, keyTerms };
}
