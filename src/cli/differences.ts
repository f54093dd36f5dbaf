import { type Difference, valueText } from "../admin/differences.ts";

export function differenceText({ field, before, after }: Difference): string {
  return `${field}: ${valueText(before)} -> ${valueText(after)}`;
}

/** For something that is wholly new or wholly gone, which has only one side to show. */
export function soleValueText({ field, before, after }: Difference): string {
  return `${field}: ${valueText(after ?? before)}`;
}
