import type { Cost } from "../../core/limits/definition.ts";
import { MAX_AMOUNT } from "../../core/limits/rule.ts";
import type { Model } from "../../policy/schema.ts";
import type { Bill } from "./model-api.ts";
import type { Report, Run } from "./reader.ts";
import type { Input } from "./spellings.ts";

const MILLION = 1_000_000n;
/** As in `gpt-5-2025-08-07` or `claude-sonnet-4-5-20250929`. */
const DATE_SUFFIX = /[-@](\d{4}-\d\d-\d\d|\d{8})$/;

export const notOffered = (name: string): string =>
  `The model ${JSON.stringify(name.slice(0, 100))} is not offered here`;

/** Sums what runs of models cost. Money is exact until it is read, and is then rounded up once. */
export class Total {
  input = 0;
  cached = 0;
  output = 0;
  /** Something was added that its model has no price for. */
  hasUnpriced = false;
  #millionths = 0n;

  add(model: Model, { input, output, audioOutput = 0 }: Omit<Run, "model">, searches = 0): this {
    const prices = model.above && input.total > model.above.tokens ? { ...model, ...model.above } : model;
    const { input: inputPrice = model.input, output: outputPrice = 0 } = prices;
    const { cached_input = inputPrice, cache_write = inputPrice } = prices;
    const { total, cached, written, writtenLong = 0, audio } = input;
    const spoken = Math.min(audioOutput, output);
    this.#charge(total - cached - written - audio, inputPrice);
    this.#charge(cached, cached_input);
    this.#charge(written - writtenLong, cache_write);
    this.#charge(writtenLong, prices.cache_write_long, cache_write);
    this.#charge(audio, prices.audio_input, inputPrice);
    this.#charge(output - spoken, prices.output);
    this.#charge(spoken, prices.audio_output, outputPrice);
    this.#charge(BigInt(searches) * MILLION, prices.search);
    this.input += total;
    this.cached += cached;
    this.output += output;
    return this;
  }

  get money(): number {
    return Number((this.#millionths + MILLION - 1n) / MILLION);
  }

  costIn(units: string[]): Cost {
    const all: Cost = { tokens: this.input + this.output, money: this.money };
    return Object.fromEntries(units.map((unit) => [unit, Math.min(MAX_AMOUNT, all[unit] as number)]));
  }

  #charge(count: number | bigint, price: number | undefined, standIn = 0): void {
    this.hasUnpriced ||= count > 0 && price === undefined;
    this.#millionths += BigInt(count) * BigInt(price ?? standIn);
  }
}

/** The model for which this run would cost the most. */
export function dearest(models: Model[], run: Run): Model {
  const moneyFor = (model: Model): number => new Total().add(model, run).money;
  return models.reduce((a, b) => (moneyFor(b) > moneyFor(a) ? b : a));
}

/** What a bill needs to know of its request. */
export interface Terms {
  table: Map<string, Model>;
  units: string[];
  /** The request's own model, and then those that may answer in its place. */
  candidates: [Model, ...Model[]];
  helpers?: Model[];
  /** The provider may answer with a model that the request does not name. */
  isOpen?: boolean;
  /** What it writes to the cache is for long, unless the provider says otherwise. */
  cachesLong?: boolean;
  leastSearches?: number;
}

/** If the request asks for a long cache, all that the provider does not call short is long. */
function writtenLongOf({ written, writtenLong, writtenShort }: Input, cachesLong = false): number {
  const long = cachesLong && writtenShort !== undefined ? written - writtenShort : writtenLong;
  return Math.max(0, Math.min(written, long ?? (cachesLong ? written : 0)));
}

/** Prices a report, with `answer` as its own run. A model that the table lacks costs as the dearest that was named. */
export function billOf(terms: Terms, report: Report, answer: Run, isGuess: boolean): Bill {
  const { table, units, candidates, helpers = [], isOpen, cachesLong, leastSearches = 0 } = terms;
  const total = new Total();
  const resolve = (name: string | undefined, run: Run, named: Model[]): Model => {
    const model = name === undefined ? undefined : (table.get(name) ?? table.get(name.replace(DATE_SUFFIX, "")));
    total.hasUnpriced ||= !model;
    return model ?? dearest(named, run);
  };
  // With no choice of models, the request's name holds, whatever the provider calls it.
  const hasChoice = candidates.length > 1 || isOpen || report.turns.some(({ isFallback }) => isFallback);
  const ranLast = report.turns.at(-1)?.model ?? report.model;
  const answering = hasChoice ? resolve(ranLast, answer, candidates) : candidates[0];
  const add = (model: Model, run: Run, searches?: number): Total =>
    total.add(model, { ...run, input: { ...run.input, writtenLong: writtenLongOf(run.input, cachesLong) } }, searches);
  const [first = answer, ...later] = report.turns;
  const searches = Math.max(report.searches, answer.output > 0 ? leastSearches : 0);
  for (const run of [first, ...later]) {
    // A turn with no name is the request's own model's, unless no turn has one.
    const unnamed = report.turns.some(({ model }) => model) ? candidates[0] : answering;
    add(hasChoice && run.model ? resolve(run.model, run, candidates) : unnamed, run, run === first ? searches : 0);
  }
  for (const run of report.others)
    add(run.model ? resolve(run.model, run, helpers.length > 0 ? helpers : candidates) : answering, run);
  const isUnpriced = total.hasUnpriced || report.hasUnpriced;
  return {
    cost: total.costIn(units),
    guessed: units.filter((unit) => isGuess || (isUnpriced && unit === "money")),
    use: { model: answering.name, tokens: [total.input, total.cached, total.output] },
  };
}
