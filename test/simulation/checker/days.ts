import { dayOf } from "./meters.ts";

/** A crash may lose the counts of this long. */
const UNSAVED_MS = 5000;
const COUNTS = ["admitted", "refused"];

const noFigures = () => ({ admitted: { low: 0, high: 0 }, refused: { low: 0, high: 0 }, cost: {} });
/** Sorts as a list does: by day, and then by name. */
const positionOf = ({ day, name }) => `${day}/${name ?? ""}`;

/** What one account's `usage` should say. A place is `{ at, key, route }`. Costs are one number, and counts a range. */
export class Days {
  #verdict;
  /** By request or lease, its place and what it costs now. */
  #charges = new Map();
  #counts = [];
  #unsaved = [];
  /** By cursor, the position of the item that it followed. */
  #cursors = new Map();

  constructor(verdict) {
    this.#verdict = verdict;
  }

  charge(id, place, cost) {
    this.#charges.set(id, { place, cost });
  }

  /** One that is not `sure` may or may not have been counted. */
  count(place, name, amount, sure = true) {
    const count = { place, name, amount, sure, time: this.#verdict.time };
    this.#counts.push(count);
    this.#unsaved.push(count);
  }

  /** An object that keeps its memory has stored all but the last seconds. Eviction alone loses nothing. */
  beginStep(loaded) {
    const { faulty, time } = this.#verdict;
    if (loaded) for (const count of this.#unsaved.splice(0)) count.sure &&= !faulty;
    while (this.#unsaved[0]?.time + UNSAVED_MS < time) this.#unsaved.shift();
  }

  stored() {
    this.#unsaved = [];
  }

  /** One page must have all that lies between the page before it and its own last item. */
  check({ from, to, by, after, limit }, { items, next }) {
    const { expect } = this.#verdict;
    const positions = items.map(positionOf);
    // A cursor that is not known here came from before an erasure.
    if (after !== undefined && !this.#cursors.has(after)) return;
    const isOnPage = (position) =>
      position > (this.#cursors.get(after) ?? "") && !(next && position > positions.at(-1));
    const isInOrder = positions.every((each, index) => isOnPage(each) && each > (positions[index - 1] ?? ""));
    expect(isInOrder && items.length <= limit, "accounted for: pages are in order, and repeat nothing", () => items);
    const expected = this.#figures(from, to, by);
    for (const position of new Set([...positions, ...expected.keys().filter(isOnPage)])) {
      const figures = expected.get(position) ?? noFigures();
      const shown = items[positions.indexOf(position)] ?? { admitted: 0, refused: 0, cost: {} };
      const detail = () => ({ position, expected: figures, shown });
      const units = Object.keys({ ...figures.cost, ...shown.cost });
      const isExact = units.every((unit) => (figures.cost[unit] ?? 0) === (shown.cost[unit] ?? 0));
      expect(isExact, "accounted for: a day's cost is what its requests were charged", detail);
      for (const name of COUNTS) {
        const { low, high } = figures[name];
        expect(shown[name] <= high, "accounted for: a day counts no more requests than there were", detail);
        expect(shown[name] >= Math.max(0, low), "accounted for: only a crash loses counts, and only the last", detail);
      }
    }
    if (next) this.#cursors.set(next, positions.at(-1));
  }

  #figures(from, to, by) {
    const all = new Map();
    const isAsked = ({ place }) => dayOf(place.at) >= from && dayOf(place.at) <= to;
    const figuresOf = (place) => {
      const position = positionOf({ day: dayOf(place.at), name: place[by] });
      if (!all.has(position)) all.set(position, noFigures());
      return all.get(position);
    };
    for (const { place, cost } of this.#charges.values().filter(isAsked)) {
      const total = figuresOf(place).cost;
      for (const unit in cost) total[unit] = (total[unit] ?? 0) + cost[unit];
    }
    for (const { place, name, amount, sure } of this.#counts.filter(isAsked)) {
      const range = figuresOf(place)[name];
      range.low += sure ? amount : Math.min(0, amount);
      range.high += sure ? amount : Math.max(0, amount);
    }
    return all;
  }
}
