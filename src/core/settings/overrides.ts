import type { Definition, Numbers } from "../limits/definition.ts";

/** An override with `until` is timed. It lies over `standing`, which comes back afterwards. */
export interface Override extends Numbers {
  until?: number;
  standing?: Numbers;
}

/** By the name that each limit is stored under. */
export type Overrides = Record<string, Override>;

/** A change sets the numbers that it names, and null removes one. */
type NumbersChange = { [Field in keyof Numbers]?: number | null };

export interface OverrideChange {
  /** Every name that the limit is stored under. */
  names: string[];
  /**
   * Numbers change the standing override. With `until` they change the timed one, which then ends at that time.
   * `end` ends the timed override now, and `remove` removes both.
   */
  to: (NumbersChange & { until?: number }) | "end" | "remove";
}

export function overrideOf(
  overrides: Overrides | undefined,
  { name, storedAs }: Pick<Definition, "name" | "storedAs">,
): Override | undefined {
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
    else if (to !== "remove" && to.until !== undefined) timed = changeLayer(timed, to);
    else if (to !== "remove") standing = changeLayer(standing, to);
    for (const name of names) changed.delete(name);
    const override = timed ? { ...timed, standing } : standing;
    if (override) changed.set(names[0] as string, override);
  }
  return Object.fromEntries(changed);
}

/** A layer that is left with no number is removed. */
function changeLayer(layer: Override | undefined, change: NumbersChange): Override | undefined {
  const named = Object.entries(change).filter(([, value]) => value !== undefined);
  const merged = Object.entries({ ...layer, ...Object.fromEntries(named) }).filter(([, value]) => value != null);
  return merged.some(([field]) => field !== "until") ? Object.fromEntries(merged) : undefined;
}
