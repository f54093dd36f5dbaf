import type { Limits } from "../limits/definition.ts";

// A batch travels as JSON text. Most of its commands carry the same limits, with every plan's
// numbers, so those are written out once, and after that stand as the index of that command.

export function packBatch(commands: object[]): string {
  const firsts = new Map<Limits, number>();
  const packed = commands.map((command: { limits?: Limits }, index) => {
    if (!command.limits) return command;
    const first = firsts.get(command.limits);
    if (first !== undefined) return { ...command, limits: first };
    firsts.set(command.limits, index);
    return command;
  });
  return JSON.stringify(packed);
}

export function unpackBatch<Command>(batch: string): Command[] {
  const commands = JSON.parse(batch) as { limits?: Limits | number }[];
  for (const command of commands)
    if (typeof command.limits === "number") command.limits = commands[command.limits]?.limits;
  return commands as Command[];
}
