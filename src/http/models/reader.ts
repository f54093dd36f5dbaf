import type { EventFilter } from "../metering/event-filter.ts";
import type { JsonScanner } from "../metering/json-scanner.ts";
import type { DocumentReader } from "../metering/response-body.ts";
import { type StringSize, StringSizes } from "../metering/string-sizes.ts";
import type { Outcome } from "../middleware/response-cost.ts";
import { type Counts, type Input, inputOf, outputOf, plainInput, readUsage } from "./spellings.ts";
import type { Mark, WireFormat } from "./wire-format.ts";

export const BYTES_PER_TOKEN = 4;
const STALE_FACTOR = 3;

/** One run of a model. A call has several if it compacts its context, asks an advisor or falls back. */
export interface Run {
  /** Absent for the model that answered. */
  model?: string;
  input: Input;
  output: number;
  audioOutput?: number;
  isFallback?: boolean;
}

/** What a response has said of its call. */
export interface Report {
  /** Of the answer's own run. Each is absent if it was not reported. */
  input?: Input;
  output?: number;
  audioOutput?: number;
  /** The output in the text that no report covers, by its size. */
  unreported: number;
  /** Both were reported, and no later report could have changed them. */
  isFinal: boolean;
  /** Each turn of the answer, if they are listed. They stand in for `input` and `output`. */
  turns: Run[];
  /** What ran besides the answer. */
  others: Run[];
  model?: string;
  searches: number;
  hasUnpriced: boolean;
  /** The response itself says that the answer is over. */
  hasEnded: boolean;
  hasText: boolean;
  hasError: boolean;
  isCancelled: boolean;
}

type Tally = Partial<Record<Mark["is"], number>>;
/** Whether a usage opens the stream, comes with the end of the answer, or comes with text. */
type Occasion = Record<"opens" | "ends" | "hasText", boolean>;
type Iteration = { type?: unknown; model?: unknown };

const tokensIn = ({ count, bytes }: StringSize): number => Math.max(count, Math.ceil(bytes / BYTES_PER_TOKEN));
const sumOf = (runs: Run[]): number => runs.reduce((sum, { input, output }) => sum + input.total + output, 0);

/** Follows the usage that one response reports. A later report adds to an earlier one, and takes nothing away. */
export class UsageReader implements DocumentReader {
  readonly strings: StringSizes = new StringSizes();
  /** Set this to hide the event that has only the usage. */
  filter: EventFilter | undefined;
  readonly #format: WireFormat;
  readonly #readsModel: boolean;
  readonly #deltas: StringSize;
  readonly #texts: StringSize;
  /** Of each mark, the most that one document has had, since a stream repeats what it has said. */
  readonly #marks: Tally = {};
  #documents = 0;
  #model: string | undefined;
  #counts: Counts = {};
  #hasUnknown = false;
  #iterations: Iteration[] = [];
  #input: Input | undefined;
  #output: number | undefined;
  /** The last report of output: whether it opened the stream or came with no text, and the text up to it. */
  #last = { opens: false, isAlone: false, text: { count: 0, bytes: 0 } };
  /** The reports of output that came with text. Some providers give each piece's own count, and no running total. */
  readonly #pieces = { count: 0, sum: 0, last: 0, hasFallen: false, hasRepeated: false };

  /** Each event of a stream repeats the model's name, so that is read only if it matters. */
  constructor(format: WireFormat, readsModel = false) {
    this.#format = format;
    this.#readsModel = readsModel;
    this.#deltas = this.strings.watch(format.deltas);
    this.#texts = this.strings.watch(format.texts);
  }

  attach(json: JsonScanner): () => boolean {
    const { usage, opening, marks, model } = this.#format;
    // Nothing counts until its document is whole.
    let fields: object | undefined;
    let opens = false;
    let tally: Tally = {};
    for (const pointer of opening ? [...usage, opening] : usage) {
      const takeUsage = (value: unknown): void => {
        this.#hasUnknown ||= value === undefined;
        if (value === null || value === undefined) return;
        fields = { ...fields, ...(typeof value === "object" ? value : { [pointer.slice(1)]: value }) };
        opens = pointer === opening;
      };
      json.watch(pointer, takeUsage, true);
    }
    const takeModel = (name: unknown): void => {
      if (typeof name === "string") this.#model = name;
    };
    for (const pointer of this.#readsModel ? model : []) json.watch(pointer, takeModel);
    const watchers = new Map<string, ((value: unknown) => void)[]>();
    for (const { is, at, only } of marks) {
      const count = (value: unknown): void => {
        if (only ? typeof value !== "object" && only.test(String(value)) : value !== null)
          tally[is] = (tally[is] ?? 0) + 1;
      };
      for (const pointer of at) watchers.set(pointer, [...(watchers.get(pointer) ?? []), count]);
    }
    for (const [pointer, counters] of watchers) {
      json.watch(pointer, (value) => {
        for (const count of counters) count(value);
      });
    }
    let piecesBefore = 0;
    return () => {
      const hasText = this.#deltas.count > piecesBefore;
      const hides = fields !== undefined && !hasText && !tally.choice && !tally.error;
      this.#documents++;
      for (const is of Object.keys(tally) as Mark["is"][])
        this.#marks[is] = Math.max(this.#marks[is] ?? 0, tally[is] as number);
      if (fields) this.#take(fields, { opens, ends: Boolean(tally.ended), hasText });
      fields = undefined;
      tally = {};
      piecesBefore = this.#deltas.count;
      return hides;
    };
  }

  /** With no `outcome`, no response has come. */
  report(outcome?: Pick<Outcome, "body" | "end" | "isEventStream">, isEmbedding = false): Report {
    const { ended, pending, search = 0, visit = 0, query = 0, unpriced, error, cancelled } = this.#marks;
    const { total, audioOutput, toolCalls = 0, searches = Math.max(query, search - visit) } = this.#counts;
    const isSingle =
      !outcome?.isEventStream && this.#documents === 1 && !outcome?.body?.isGarbled && outcome?.end === "whole";
    const hasEnded = Boolean(ended || (!pending && (outcome?.body?.saidDone || isSingle)));
    const text = this.#deltas.count > 0 ? this.#deltas : this.#texts;
    let [input, output] = [this.#input, this.#output];
    if (isEmbedding) [input, output] = [input ?? (total === undefined ? undefined : plainInput(total)), 0];
    // A usage that denies the output was sent before it, or is the zeros that some providers send where they have none.
    const isDenied = !output && text.count > 0 && !isEmbedding;
    if (isDenied) [input, output] = [input?.total ? input : undefined, undefined];
    const { opens, isAlone, text: covered } = this.#last;
    const since = { count: this.#deltas.count - covered.count, bytes: this.#deltas.bytes - covered.bytes };
    const later = isEmbedding ? 0 : tokensIn(output === undefined ? text : since);
    // Once the answer has ended, its last report stands, unless the text has left it far behind.
    const unreported = hasEnded && !opens && output && later <= STALE_FACTOR * output ? 0 : later;
    const isLast = !opens && (hasEnded || (isAlone && Boolean(output) && !pending));
    const isByPiece = this.#isByPiece(output ?? 0, isLast);
    if (isByPiece) output = this.#pieces.sum;
    const runs = this.#runs(input, output);
    const isReported = runs.turns.length > 0 || (input !== undefined && output !== undefined);
    return {
      input,
      output,
      audioOutput,
      unreported,
      searches,
      model: this.#model,
      ...runs,
      isFinal: isReported && isLast && unreported === 0 && !isByPiece,
      hasUnpriced: this.#hasUnknown || Boolean(unpriced) || toolCalls > searches,
      hasEnded: Boolean(ended),
      hasText: text.count > 0,
      hasError: Boolean(error),
      isCancelled: Boolean(cancelled),
    };
  }

  #take({ iterations, ...fields }: { iterations?: unknown }, { opens, ends, hasText }: Occasion): void {
    const { cacheIsApart, omitsZeros, guesses } = this.#format;
    if (Array.isArray(iterations) && iterations.length > 0) {
      this.#iterations = iterations.map(Object);
      // After a compaction, the opening usage is that of the compaction, which must not count twice.
      if (this.#last.opens && this.#iterations.some(({ type }) => type === "compaction"))
        [this.#counts, this.#input, this.#output] = [{}, undefined, undefined];
    }
    // Some copies of Anthropic's API add OpenAI's count of the input, which has the cache in it already.
    const hasBoth = cacheIsApart && "input_tokens" in fields;
    const { counts: given, hasUnknown } = readUsage(hasBoth ? { ...fields, prompt_tokens: null } : fields);
    this.#hasUnknown ||= hasUnknown;
    if (Object.keys(given).length === 0) return;
    const isZeros = !Object.values(given).some(Boolean);
    if (isZeros && (this.#input?.total || this.#output)) return;
    const counts = Object.assign(this.#counts, given, { total: given.total });
    const input = inputOf(counts, cacheIsApart);
    const replaces = guesses && ends;
    const isBetter = input.total >= (this.#input?.total ?? 0) || (replaces && input.total > 0);
    if (isBetter && (counts.input !== undefined || omitsZeros)) this.#input = input;
    if ((given.output ?? given.total) === undefined && !omitsZeros) return;
    const output = outputOf(counts, this.#input ?? input);
    // The opening's output may be that of a compaction or a fallback's first try.
    this.#output = (this.#last.opens || replaces) && output > 0 ? output : Math.max(output, this.#output ?? 0);
    // Where zeros are left out, an early report with no count of output says nothing of the text so far.
    const text =
      output > 0 && (given.output !== undefined || !omitsZeros || ends) ? { ...this.#deltas } : this.#last.text;
    this.#last = { opens, isAlone: !hasText && !omitsZeros, text };
    if (hasText && given.output && !guesses) this.#countPiece(given.output);
  }

  /** Whether the reports cannot be running totals, of which `highest` is the highest, and can be each piece's own count. */
  #isByPiece(highest: number, isLast: boolean): boolean {
    const { count, sum, hasFallen, hasRepeated } = this.#pieces;
    // A token is at least a byte. In a whole stream, equal reports may be its total, repeated with each piece.
    if (sum <= highest || sum > this.#deltas.bytes) return false;
    return hasFallen || (isLast ? count > highest : hasRepeated);
  }

  #countPiece(output: number): void {
    const pieces = this.#pieces;
    pieces.hasFallen ||= output < pieces.last;
    pieces.hasRepeated ||= output === pieces.last;
    pieces.count++;
    pieces.sum += output;
    pieces.last = output;
  }

  /** The usage's own counts cover the answer's turns, and no other iteration. */
  #runs(input: Input | undefined, output = 0): Pick<Report, "turns" | "others"> {
    const [turns, others]: [Run[], Run[]] = [[], []];
    for (const iteration of this.#iterations) {
      const { counts, hasUnknown } = readUsage(iteration);
      // Iterations are Anthropic's in any API, so they count the cache apart.
      const own = inputOf(counts, true);
      const model = typeof iteration.model === "string" ? iteration.model : undefined;
      const isTurn = iteration.type === "message" || iteration.type === "fallback_message";
      (isTurn ? turns : others).push({
        model,
        isFallback: iteration.type === "fallback_message",
        input: own,
        output: outputOf(counts, own),
      });
      this.#hasUnknown ||= hasUnknown;
    }
    return { turns: sumOf(turns) >= (input?.total ?? 0) + output ? turns : [], others };
  }
}
