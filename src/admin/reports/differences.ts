import { isTable } from "../../policy/containers.ts";
import { sortedJson } from "../../policy/sorted-json.ts";
import type { Audit } from "../api/views.ts";

/** A value that was added, removed or changed. `field` is its path, with dots. */
export interface Difference {
  field: string;
  before?: unknown;
  after?: unknown;
}

/** The values in which two JSON objects differ. A list is one value, and null counts as absent. */
export function differences(before: unknown, after: unknown): Difference[] {
  const [old, current] = [new Map(leavesOf(before)), new Map(leavesOf(after))];
  return [...new Set([...old.keys(), ...current.keys()])]
    .map((field) => ({ field, before: old.get(field), after: current.get(field) }))
    .filter((each) => valueText(each.before) !== valueText(each.after));
}

/** The key or team that an audit entry is about. Its name is the same before and after, so no difference shows it. */
export function changedIn({ action, before, after }: Audit["items"][number]): { key?: string; team?: string } {
  const { id, key, team } = Object(after ?? before);
  return action.startsWith("team.") ? { team } : { key: action.startsWith("key.") ? id : key };
}

/** What an audit entry did that its differences do not show. `hasDifferences` says whether it has any. */
export function remarkOn({ action, after }: Audit["items"][number], hasDifferences: boolean): string | undefined {
  if (action === "key.rotate")
    return `The secret was replaced${Object(after).grace_until ? "" : ", and the old one stopped working at once"}`;
  if (hasDifferences) return undefined;
  if (action.endsWith(".reset")) return "The usage was set, and any block was lifted";
  return action.endsWith(".update") ? "Nothing changed" : "Done, with no setting changed";
}

export function valueText(value: unknown): string {
  return value === undefined ? "(none)" : sortedJson(value);
}

function leavesOf(value: unknown, path: string[] = []): [string, unknown][] {
  if (isTable(value)) return Object.entries(value).flatMap(([name, inner]) => leavesOf(inner, [...path, name]));
  return value === undefined || value === null ? [] : [[path.join("."), value]];
}

export function differenceText({ field, before, after }: Difference): string {
  return `${field}: ${valueText(before)} -> ${valueText(after)}`;
}

/** For something that is wholly new or wholly gone, which has only one side to show. */
export function soleValueText({ field, before, after }: Difference): string {
  return `${field}: ${valueText(after ?? before)}`;
}
