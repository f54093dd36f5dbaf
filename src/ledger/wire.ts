import QuickLRU from "quick-lru";
import type { Limits } from "../limits/definition.ts";

// A batch travels as JSON text. Most commands carry one of a few sets of limits, with every plan's numbers.
// So each set travels once, as a line of a second text, and a command gives that line's number.

/** A result for each command. A busy object adds how many commands it wants in each call. */
export type Answers<Result> = Result[] | [...results: Result[], batchSize: number];

/** Objects in one isolate read the same few sets again and again. */
const parsed = new QuickLRU<string, Limits>({ maxSize: 64 });

export function packBatch(commands: object[]): [batch: string, limits: string] {
  const lines: string[] = [];
  const pack = (command: { limits?: Limits }): object => {
    if (!command.limits) return command;
    const text = command.limits.text ?? JSON.stringify(command.limits);
    const line = lines.indexOf(text);
    return { ...command, limits: line >= 0 ? line : lines.push(text) - 1 };
  };
  return [JSON.stringify(commands.map(pack)), lines.join("\n")];
}

export function unpackBatch<Command>(batch: string, limits = ""): Command[] {
  const sets = limits.split("\n").map((text) => {
    if (text !== "" && !parsed.has(text)) parsed.set(text, JSON.parse(text) as Limits);
    return parsed.get(text);
  });
  const commands = JSON.parse(batch) as { limits?: Limits | number }[];
  for (const command of commands) if (typeof command.limits === "number") command.limits = sets[command.limits];
  return commands as Command[];
}
