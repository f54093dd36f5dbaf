import { finderOf } from "./extras.ts";
import { highest, type WireFormat } from "./wire-format.ts";

const FIELDS = ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens"];
/** A stream's first event has its usage under `message`. Its last has totals, which replace whatever they repeat. */
const [FIRST, LAST] = ["/message/usage", "/usage"];
/** The turns of a long tool loop. Those that compact the context are left out of the totals. */
const ITERATIONS = Array.from({ length: 32 }, (_, index) => `${LAST}/iterations/${index}`);

/** A message's blocks, those in a tool's result and in its search results, and those in a document. */
const BLOCKS = ["/messages/content", "/messages/content/content", "/messages/content/content/content"].flatMap(
  (block) => [block, `${block}/source/content`],
);
/** A block may add a tool, and a compaction repeats the changes that it replaced. */
const TOOL_CHANGES = "/messages/content/tool_changes";
const TOOLS = ["/tools", "/messages/content/tool/definition", `${TOOL_CHANGES}/tool/definition`];
const CACHES = ["", "/system", ...TOOLS, TOOL_CHANGES, ...BLOCKS, "/messages/content/content/tool_references"]
  .map((block) => `${block}/cache_control`)
  .concat(TOOLS.map((tool) => `${tool}/caching`));

/** The Messages API. */
export const anthropic: WireFormat = {
  name: "anthropic",
  requestPointers: ["/model", "/max_tokens"],
  media: ["source/data", "source/url", "source/file_id"],
  ask: ({ path, get, count }) => ({
    model: get("/model"),
    output: highest(count("/max_tokens")),
    free: /\/messages\/count_tokens$/.test(path),
  }),
  findExtras: finderOf([
    { extra: "tiers", at: ["/speed"], unless: /^standard$/ },
    { extra: "tiers", at: ["/inference_geo"], unless: /^global$/ },
    { extra: "tiers", at: ["/fallbacks"] },
    {
      extra: "tools",
      at: TOOLS.map((tool) => `${tool}/type`),
      unless: /^(custom|mcp_toolset|(bash|browser|computer|memory|text_editor|tool_search|wait|web_fetch)_\w+)$/,
    },
    { extra: "long_cache", at: CACHES.map((cache) => `${cache}/ttl`), unless: /^5m$/ },
    { extra: "stored", at: ["/container", "/thread/previous_message_id", "/messages/content/file_id"] },
    { extra: "stored", at: BLOCKS.map((block) => `${block}/source/file_id`) },
  ]),
  responsePointers: [FIRST, LAST, ...ITERATIONS]
    .flatMap((usage) => [...FIELDS, "type"].map((field) => `${usage}/${field}`))
    .concat("/error"),
  deltas: ["delta/text", "delta/thinking", "delta/partial_json"],
  texts: ["content/text", "content/thinking"],
  report(count, get) {
    const ofType = (type: string): string[] => ITERATIONS.filter((usage) => get(`${usage}/type`) === type);
    const compactions = ofType("compaction");
    const sumOf = (usages: string[]): number[] =>
      FIELDS.map((field) => usages.reduce((sum, usage) => sum + (count(`${usage}/${field}`) ?? 0), 0));
    const inputOf = (counts: number[]): number => counts.slice(0, 3).reduce((a, b) => a + b);
    // After a compaction, the first event's usage is that of the compaction, which must not count twice.
    const earlier = sumOf(compactions.length > 0 ? ofType("message") : [FIRST]);
    const last = FIELDS.map((field, index) => count(`${LAST}/${field}`) ?? (earlier[index] as number));
    // Some providers end a stream with zeros where they do not repeat the input.
    const turns = inputOf(last) >= inputOf(earlier) ? last : earlier.with(3, last[3] as number);
    const [fresh, cached, written, output] = sumOf(compactions).map(
      (compacted, index) => compacted + (turns[index] as number),
    ) as [number, number, number, number];
    const hasInput = (count(`${FIRST}/input_tokens`) ?? count(`${LAST}/input_tokens`)) !== undefined;
    return {
      input: hasInput ? { fresh, cached, written } : undefined,
      output: count(`${LAST}/output_tokens`) === undefined ? undefined : output,
      leastOutput: output,
      error: get("/error") !== undefined,
    };
  },
};
