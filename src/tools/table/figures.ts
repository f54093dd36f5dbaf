export type Cell = string | number;

/** A number with its thousands separated. Text stays as it is. */
export function figure(cell: Cell): string {
  return typeof cell === "number" ? cell.toLocaleString("en-US") : cell;
}

/** Such as "1 key" or "1,200 keys". */
export function counted(count: number, noun: string): string {
  return `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;
}
