import type { Context } from "hono";
import type { Cost } from "../../core/limits/definition.ts";
import { isRate } from "../../core/limits/kinds.ts";
import type { Route } from "../../policy/policy.ts";
import type { Model } from "../../policy/schema.ts";
import { EventFilter } from "../metering/event-filter.ts";
import { Unreadable } from "../metering/values.ts";
import { holdStaysOpen, succeeded } from "../middleware/pricing.ts";
import type { RequestState } from "../middleware/request-state.ts";
import type { Outcome } from "../middleware/response-cost.ts";
import { editRequestBody } from "./edit.ts";
import type { Bill, ModelWork, Stored } from "./model-api.ts";
import { billOf, dearest, notOffered, type Terms, Total } from "./prices.ts";
import { BYTES_PER_TOKEN, type Report, UsageReader } from "./reader.ts";
import { type Finding, type Findings, MAX_NAMED } from "./signs.ts";
import { plainInput } from "./spellings.ts";
import type { Ask, Edit, WireFormat } from "./wire-format.ts";

/** What is reserved for an image or a file, whose size says little of its tokens. */
const MEDIA_TOKENS = 1600;
const DEFAULT_MAX_INPUT = 200_000;
const BACKGROUND: Stored = { what: "A background response", advice: 'Leave "background" out, and wait for the answer' };

/** What needs `allow`, unless every model that may answer has this price. */
const EXTRAS: { shown: Finding; allow: Route["allow"][number]; price?: keyof Model }[] = [
  { shown: "tiers", allow: "tiers" },
  { shown: "tools", allow: "tools" },
  { shown: "search", allow: "tools", price: "search" },
  { shown: "forced_search", allow: "tools", price: "search" },
  { shown: "long_cache", allow: "long_cache", price: "cache_write_long" },
];
/** With any of these, the provider adds input that the request does not hold. */
const ADDS_INPUT: Finding[] = ["unsized", "stored", "search", "forced_search", "tools"];

interface ModelRequest extends Findings {
  ask: Ask;
  bytes: number;
  /** The bytes apart from files and encoded data. */
  textBytes: number;
  files: number;
}

/** One call to a model: what is reserved for it, and what it is billed. */
export class ModelCall implements ModelWork {
  readonly modelName: string;
  readonly reserved: Cost;
  readonly least: Cost;
  readonly stored: Stored | undefined;
  readonly reader: UsageReader;
  readonly #route: Route;
  readonly #ask: Ask;
  readonly #edit: Edit | undefined;
  readonly #bytes: number;
  readonly #terms: Terms;
  /** The input that the request itself holds, by its size. */
  readonly #input: number;
  readonly #mostOutput: number;

  constructor(format: WireFormat, route: Route, table: Map<string, Model>, request: ModelRequest) {
    const { ask, bytes, textBytes, files, shown } = request;
    const { units, edits = true } = route.usage as NonNullable<Route["usage"]>;
    const { candidates, helpers } = modelsOf(route, table, request);
    checkExtras(route, candidates, request);
    this.modelName = candidates[0].name;
    this.stored = ask.background ? BACKGROUND : shown.get("stored");
    this.reader = new UsageReader(format, candidates.length > 1 || shown.has("open"));
    this.#route = route;
    this.#ask = ask;
    this.#bytes = bytes;
    this.#edit = edits ? ask.askForUsage?.() : undefined;
    this.#terms = {
      table,
      units,
      candidates,
      helpers,
      isOpen: shown.has("open"),
      cachesLong: shown.has("long_cache"),
      leastSearches: Number(shown.has("forced_search")),
    };
    this.#input = ask.free ? 0 : Math.ceil(textBytes / BYTES_PER_TOKEN) + files * MEDIA_TOKENS;
    const output = ask.output ?? Math.max(...candidates.map(({ max_output = 0 }) => max_output));
    this.#mostOutput = ask.free ? 0 : output * (ask.choices ?? 1);

    const known = { input: plainInput(this.#input), output: this.#mostOutput };
    const model = dearest(candidates, known);
    this.least = new Total().add(model, known).costIn(units);
    const input = plainInput(Math.max(this.#input, possibleInput(model, request)));
    const most = new Total().add(model, { ...known, input }, Number(shown.has("search") || shown.has("forced_search")));
    for (const helper of helpers) most.add(helper, { input, output: helper.max_output ?? 0 });
    // So large a guess would take a whole rate of tokens for itself, and a rate catches up after the call.
    const guessedUnits = hasTokenRate(route) ? units.filter((unit) => unit !== "tokens") : units;
    this.reserved = ask.free ? this.least : { ...this.least, ...most.costIn(guessedUnits) };
  }

  async prepare(c: Context, state: RequestState): Promise<void> {
    if (this.#edit && !state.policy.shadow) {
      this.reader.filter = new EventFilter();
      await editRequestBody(c, this.#edit, this.#bytes);
    }
    if (!state.drains || state.verbatim || this.#ask.background) return;
    // The runtime may end the request before an app's handler answers, which must not leave the reserved output billed.
    const billInput = (): void => {
      if (state.answered) return;
      const { cost: billed, guessed, use } = this.#bill(this.#report(), false);
      const cost = { ...billed, ...state.declared };
      state.connection.waitUntil(state.report({ cost, use, estimated: state.noteGuess(cost, guessed) }));
    };
    const { clock } = state.connection;
    state.onLeave(() => state.answered || clock.after(state.startDrain(), billInput));
  }

  async conclude({ timedOut }: Pick<RequestState, "timedOut">, outcome: Outcome): Promise<Bill | undefined> {
    const report = this.#report(outcome);
    // Work in the background outlives its connection, so a cut or a timeout is no sign that it failed.
    if (this.#ask.background && holdStaysOpen(this.#route, outcome.ending)) {
      const isOver = report.isFinal || (report.hasError && report.unreported === 0);
      if (!isOver || !succeeded(outcome.ending)) return undefined;
    }
    // A call with no stream is silent while it works, so its provider has read the input and may still be answering.
    const mayBeWorking = timedOut && !this.#ask.streams;
    return this.#bill(report, !mayBeWorking && (report.hasError || providerFailed(outcome)));
  }

  #report(outcome?: Outcome): Report {
    return this.reader.report(outcome, this.#ask.output === 0);
  }

  /** `failed` says that the provider answered with an error or broke off. A client that leaves is no failure. */
  #bill(report: Report, failed: boolean): Bill {
    const { input, output = 0, audioOutput, unreported, isFinal } = report;
    const gaveNothing = (failed || this.#ask.free) && !report.hasText;
    const answer = {
      input: input ?? plainInput(gaveNothing ? 0 : this.#input),
      output: Math.max(output, Math.min(this.#mostOutput, output + unreported)),
      audioOutput,
    };
    return billOf(this.#terms, report, answer, !isFinal && !gaveNothing);
  }
}

/** How much input a call may turn out to have, where its text does not tell. */
function possibleInput({ max_input = DEFAULT_MAX_INPUT }: Model, { bytes, shown }: ModelRequest): number {
  const isUnsized = ADDS_INPUT.some((each) => shown.has(each)) || (shown.has("document") && shown.has("binary"));
  if (isUnsized) return max_input;
  return shown.has("inline") ? Math.min(max_input, Math.ceil(bytes / BYTES_PER_TOKEN)) : 0;
}

function hasTokenRate({ limits, shares }: Route): boolean {
  return [...limits.map(({ definition }) => definition), ...shares].some(
    ({ type, unit }) => unit === "tokens" && (type === "fair-share" || isRate(type)),
  );
}

function modelsOf(
  { usage }: Route,
  table: Map<string, Model>,
  { ask, named }: ModelRequest,
): { candidates: Terms["candidates"]; helpers: Model[] } {
  const find = (name: string): Model => {
    const model = table.get(name);
    if (!model) throw new Unreadable(notOffered(name));
    return model;
  };
  const fallbacks = [...named.fallback, ...(ask.fallbacks ?? [])];
  const name = usage?.model ?? ask.model ?? fallbacks[0];
  if (typeof name !== "string") throw new Unreadable("The request names no model");
  if (named.fallback.size + named.helper.size > MAX_NAMED)
    throw new Unreadable(`The request names more than ${MAX_NAMED} models`);
  const candidates = [...new Set([name, ...fallbacks].map(find))] as Terms["candidates"];
  const embedder = ask.output !== 0 && !ask.free && candidates.find(({ output }) => output === undefined);
  if (embedder) throw new Unreadable(`The model ${JSON.stringify(embedder.name)} is only for embeddings`);
  return { candidates, helpers: [...named.helper].map(find) };
}

function checkExtras(route: Route, candidates: Model[], { ask, shown }: ModelRequest): void {
  if (ask.background && !route.hold)
    throw new Unreadable(
      `A background response is not offered here, since it reports no usage to bill. ${BACKGROUND.advice}`,
    );
  for (const { shown: finding, allow, price } of ask.free ? [] : EXTRAS) {
    const what = shown.get(finding)?.what;
    const isPriced = price && candidates.every((model) => model[price] !== undefined);
    if (what && !isPriced && !route.allow.includes(allow))
      throw new Unreadable(`${what} is not offered here, since it has a price of its own`);
  }
}

function providerFailed({ ending, end, body, isEventStream }: Outcome): boolean {
  if (ending.departed) return false;
  if (!succeeded(ending) || end === "broken") return true;
  // A connection that is dropped can look like the end of the body.
  return end === "whole" && (!body?.bytes || (isEventStream && !body.saidDone && !body.isGarbled));
}
