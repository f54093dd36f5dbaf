import type { Definition, Numbers } from "../limits/definition.ts";

/** With `until`, it lies over `standing`, which comes back afterwards. */
export interface Override extends Numbers {
  until?: number;
  standing?: Numbers;
}

/** By the name that each limit is stored under. */
export type Overrides = Record<string, Override>;

export interface OverrideChange {
  /** Every name that the limit is stored under. */
  names: string[];
  /** Numbers with no `until` replace the standing override. `end` ends a timed one early, and `remove` removes both. */
  to: Omit<Override, "standing"> | "end" | "remove";
}

export function overrideOf(overrides: Overrides | undefined, { name, storedAs }: Definition): Override | undefined {
  return storedAs ? stacked(storedAs.map((each) => overrides?.[each])) : overrides?.[name];
}

/** A limit that was joined with `was` may have an override under each name. Of each layer, the first counts. */
function stacked(overrides: (Override | undefined)[]): Override | undefined {
  const timed = overrides.find((each) => each?.until !== undefined);
  const standing = overrides.map((each) => (each?.until === undefined ? each : each.standing)).find(Boolean);
  return timed ? { ...timed, standing } : standing;
}

/** An override's two layers at `now`. Either may be absent. */
export function layersOf(override: Override | undefined, now: number): { standing?: Numbers; timed?: Override } {
  if (override?.until === undefined) return { standing: override };
  const { standing, ...timed } = override;
  return { standing, timed: override.until > now ? timed : undefined };
}

export function changeOverrides(overrides: Overrides, changes: OverrideChange[] = [], now: number): Overrides {
  const changed = new Map(Object.entries(overrides));
  for (const { names, to } of changes) {
    let { standing, timed } = to === "remove" ? {} : layersOf(stacked(names.map((name) => changed.get(name))), now);
    if (to === "end") timed = undefined;
    else if (to !== "remove" && to.until !== undefined) timed = to;
    else if (to !== "remove") standing = to;
    for (const name of names) changed.delete(name);
    const override = timed ? { ...timed, standing } : standing;
    if (override) changed.set(names[0] as string, override);
  }
  return Object.fromEntries(changed);
}
