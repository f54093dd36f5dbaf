// What the fields of a provider's usage mean. To read another provider, add its spellings here.
import { MAX_AMOUNT } from "../../core/limits/rule.ts";

const ofInput = (...fields: string[]): string[] =>
  ["prompt_tokens_details", "prompt_token_details", "input_tokens_details", "input_token_details"].flatMap((details) =>
    fields.map((field) => `${details}/${field}`),
  );
const ofOutput = (field: string): string[] => [`completion_tokens_details/${field}`, `output_tokens_details/${field}`];

const SPELLINGS = {
  input: ["prompt_tokens", "input_tokens", "promptTokenCount", "prompt_eval_count"],
  output: ["completion_tokens", "output_tokens", "candidatesTokenCount", "responseTokenCount", "eval_count"],
  total: ["total_tokens"],
  /** These two are left out of the counts above. */
  moreInput: ["toolUsePromptTokenCount"],
  moreOutput: ["thoughtsTokenCount"],
  cached: [
    ...ofInput("cached_tokens", "cache_read_tokens", "cache_read_input_tokens"),
    ...["cached_tokens", "num_cached_tokens", "prompt_cache_hit_tokens", "cache_read_input_tokens"],
    ...["cachedContentTokenCount", "prompt_eval_cached_count"],
  ],
  written: [
    ...ofInput("cache_write_tokens", "cache_creation_tokens", "cache_creation_input_tokens"),
    ...["cache_creation_input_tokens", "cache_write_tokens", "cache_write_input_tokens"],
  ],
  writtenLong: [
    "cache_creation/ephemeral_1h_input_tokens",
    ...ofInput("cache_write_tokens_details/ttl_12h_tokens", "cache_creation_token_details/ephemeral_1h_input_tokens"),
  ],
  writtenShort: ["cache_creation/ephemeral_5m_input_tokens"],
  audioInput: [...ofInput("audio_tokens"), "promptTokensDetails/AUDIO"],
  audioCached: [...ofInput("cached_tokens_details/audio_tokens"), "cacheTokensDetails/AUDIO"],
  audioOutput: [...ofOutput("audio_tokens"), "candidatesTokensDetails/AUDIO", "responseTokensDetails/AUDIO"],
  reasoning: [...ofOutput("reasoning_tokens"), ...ofOutput("thinking_tokens"), "reasoning_tokens"],
  searches: [
    ...["server_tool_use/web_search_requests", "server_tool_use_details/web_search_requests", "num_search_queries"],
    ...["server_side_tool_usage_details/web_search_calls", ...ofInput("web_search_requests")],
  ],
  /** All hosted tools, searches included. */
  toolCalls: ["server_tool_use_details/tool_calls_executed", "num_server_side_tools_used"],
};

/** Figures that add nothing to a bill: times, the provider's own prices, parts of a count above, and free tools. */
const HARMLESS = [
  /time|duration|latency|per_sec|_ms$|cost|credit/,
  /(^|\/)(text|image|video|document|(accepted|rejected)_prediction|prompt_cache_miss)_tokens$/,
  /(ephemeral_5m_input|ttl_30m)_tokens$/,
  /^\w+TokensDetails\/|^(total|initialPrompt)TokenCount$/,
  /\/(web_fetch_requests|tool_search_requests|tool_calls_requested)$/,
];

export const DEAR_TIER = /priority|fast|performance/i;

/** Text that tells of a dearer rate, by its field. */
const SURCHARGES = new Map(
  Object.entries({
    service_tier: DEAR_TIER,
    serviceTier: DEAR_TIER,
    trafficType: DEAR_TIER,
    speed: DEAR_TIER,
    inference_geo: /^us$/,
  }),
);

type Kind = keyof typeof SPELLINGS;
export type Counts = Partial<Record<Kind, number>>;

const KIND_OF = new Map(
  Object.entries(SPELLINGS).flatMap(([kind, spellings]) => spellings.map((spelt) => [spelt, kind as Kind] as const)),
);
const MAX_DEPTH = 5;

export interface Usage {
  counts: Counts;
  /** It has a figure that is not known here, or tells of a dearer rate. */
  hasUnknown: boolean;
}

export function readUsage(fields: object): Usage {
  const usage: Usage = { counts: {}, hasUnknown: false };
  const visit = (path: string, value: unknown, depth: number): void => {
    const kind = KIND_OF.get(path);
    if (kind && typeof value === "number" && value >= 0 && value <= MAX_AMOUNT)
      usage.counts[kind] = Math.max(usage.counts[kind] ?? 0, Math.ceil(value));
    else if (typeof value === "number") usage.hasUnknown ||= value !== 0 && !HARMLESS.some((known) => known.test(path));
    else if (typeof value === "string") usage.hasUnknown ||= SURCHARGES.get(path)?.test(value) ?? false;
    else if (typeof value === "object" && value !== null && depth < MAX_DEPTH) {
      for (const [key, inner] of Object.entries(value)) {
        // Gemini has a list of `{ modality, tokenCount }` where others have a field for each.
        if (inner?.modality) visit(`${path}/${inner.modality}`, inner.tokenCount, depth + 1);
        else visit(path ? `${path}/${key}` : key, inner, depth + 1);
      }
    }
  };
  visit("", fields, 0);
  return usage;
}

/** Input tokens. `cached`, `written` and `audio` are separate parts of `total`, and `writtenLong` is part of `written`. */
export interface Input {
  total: number;
  cached: number;
  written: number;
  /** These are absent if the provider does not say. A stream may give them only for its first turn. */
  writtenLong?: number;
  writtenShort?: number;
  audio: number;
}

export const plainInput = (total: number): Input => ({ total, cached: 0, written: 0, audio: 0 });

/** The parts never add up to more than the total. Where they overlap, the cheaper one counts. */
export function inputOf(counts: Counts, cacheIsApart = false): Input {
  const { input = 0, moreInput = 0, output = 0, cached: read = 0, written: put = 0 } = counts;
  // Some providers count the cache apart in any API, which shows in their total.
  const isApart = cacheIsApart || (counts.total === input + output + read + put && counts.reasoning !== read + put);
  const total = input + moreInput + (isApart ? read + put : 0);
  const cached = Math.min(read, total);
  const written = Math.min(put, total - cached);
  const audio = Math.min(Math.max(0, (counts.audioInput ?? 0) - (counts.audioCached ?? 0)), total - cached - written);
  return { total, cached, written, writtenLong: counts.writtenLong, writtenShort: counts.writtenShort, audio };
}

/** Some providers leave reasoning out of the output, though not out of the total. */
export function outputOf(counts: Counts, { total: input }: Input): number {
  const { output = 0, moreOutput = 0, total = 0 } = counts;
  return Math.max(output + moreOutput, counts.input === undefined ? 0 : total - input);
}
