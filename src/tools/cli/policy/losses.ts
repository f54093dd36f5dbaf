import type { Loss } from "../../../admin/api/views.ts";

/** What a policy would lose, and how to go on. `dropped` has the names given already, and `option` takes them. */
export function lossLines(losses: Omit<Loss, "kind">[], dropped: string[] = [], option = "--drop"): string[] {
  const names = new Set([...dropped, ...losses.map(({ name }) => name)]);
  return [
    "This policy would lose what is stored:",
    ...losses.map(({ message }) => `  ${message}`),
    `If that is a rename, give the new name was = "${losses[0]?.name}". To accept the loss, use ${option} ${[...names].join(",")}`,
  ];
}
