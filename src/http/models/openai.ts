import { finderOf } from "./extras.ts";
import { type ApiRequest, type Edit, type ExtraFinder, highest, inputWithin, type WireFormat } from "./wire-format.ts";

/** An origin may ignore the other call's limit on output, so that one must not lower what is reserved. */
const [CHAT_LIMITS, RESPONSES_LIMIT] = [["/max_tokens", "/max_completion_tokens"], "/max_output_tokens"];
const [OPTIONS, INCLUDE_USAGE] = ["/stream_options", "/stream_options/include_usage"];

/** Chat and embeddings, then Responses, then Responses in a stream. */
const REPORTS = [
  ["/usage", "prompt", "completion"],
  ["/usage", "input", "output"],
  ["/response/usage", "input", "output"],
].map(([usage, input, output]) => ({
  input: `${usage}/${input}_tokens`,
  cached: `${usage}/${input}_tokens_details/cached_tokens`,
  written: `${usage}/${input}_tokens_details/cache_write_tokens`,
  output: `${usage}/${output}_tokens`,
  total: `${usage}/total_tokens`,
}));

/** A tool is in the request's list, or in an item of the input that adds or replaces one. */
const inTools = (...fields: string[]): string[] =>
  ["/tools", "/input/tools", "/input/tools/add/definition", "/input/tools/replace/definition"].flatMap((tool) =>
    fields.map((field) => `${tool}/${field}`),
  );

const PARTS = ["/messages/content", "/prediction/content", "/input/content", "/input/output"];

const findSigns = finderOf([
  { extra: "tiers", at: ["/service_tier"], unless: /^(auto|default|flex)$/ },
  {
    extra: "tools",
    at: inTools("type"),
    unless: /^(function|custom|namespace|tool_search|mcp|clock|apply_patch|(local_)?shell|computer(_use_preview)?)$/,
  },
  { extra: "tools", at: inTools("environment/type"), unless: /^local$/ },
  { extra: "tools", at: ["/web_search_options"] },
  {
    extra: "long_cache",
    at: ["/prompt_cache_options/ttl", ...PARTS.map((part) => `${part}/prompt_cache_breakpoint/ttl`)],
    unless: /^30m$/,
  },
  { extra: "stored", at: ["/previous_response_id", "/conversation", "/prompt/id", "/messages/audio/id"] },
  { extra: "stored", at: ["/messages/content/file/file_id", "/input/content/file_id", "/input/output/file_id"] },
  { extra: "stored", at: ["/input/file_id", "/input/container_id", "/input/environment/container_id"] },
  { extra: "stored", at: inTools("vector_store_ids", "container/file_ids", "input_image_mask/file_id") },
  { extra: "stored", at: inTools("environment/container_id", "environment/file_ids", "environment/skills/skill_id") },
  { extra: "stored", at: inTools("container"), only: /./ },
  { extra: "stored", at: ["/input/type"], only: /^item_reference$/ },
]);

/** Besides the signs, an item of the input that has an id and neither a type nor a role refers to a stored one. */
function findExtras(): ExtraFinder {
  const signs = findSigns();
  let item = { hasId: false, hasKind: false };
  const endItem = (): void => {
    if (item.hasId && !item.hasKind) signs.see("/input/type", "item_reference");
    item = { hasId: false, hasKind: false };
  };
  return {
    pointers: [...signs.pointers, "/input", "/input/id", "/input/role"],
    see(pointer, value) {
      if (pointer === "/input") endItem();
      item.hasId ||= pointer === "/input/id";
      item.hasKind ||= pointer === "/input/type" || pointer === "/input/role";
      signs.see(pointer, value);
    },
    found() {
      endItem();
      return signs.found();
    },
  };
}

/** Chat completions, Responses and embeddings, and the APIs that copy them. */
export const openai: WireFormat = {
  name: "openai",
  requestPointers: [
    "/model",
    "/n",
    "/best_of",
    "/stream",
    "/background",
    OPTIONS,
    INCLUDE_USAGE,
    ...CHAT_LIMITS,
    RESPONSES_LIMIT,
  ],
  media: ["image_url/url", "audio_url/url", "video_url/url", "input_audio/data"].concat(
    ["file", "content", "output", "audio", "frames", "input_image_mask"].flatMap((parent) =>
      ["image_url", "audio_url", "video_url", "file_data", "file_id", "file_url"].map((key) => `${parent}/${key}`),
    ),
  ),
  ask(request) {
    const { path, get, count, flag } = request;
    const model = get("/model");
    if (/\/embeddings$/i.test(path)) return { model, output: 0 };
    if (/\/responses\/input_tokens$/.test(path)) return { model, free: true };
    const background = flag("/background");
    if (/\/responses$/i.test(path)) return { model, output: highest(count(RESPONSES_LIMIT)), background };
    const output = highest(...CHAT_LIMITS.map(count));
    const edit = flag("/stream") && !flag(INCLUDE_USAGE) ? askForUsage(request) : undefined;
    return { model, output, choices: highest(count("/n"), count("/best_of")), background, edit };
  },
  findExtras,
  responsePointers: [...REPORTS.flatMap(Object.values), "/choices/0", "/data", "/error", "/response/error", "/type"],
  deltas: ["content", "refusal", "reasoning", "reasoning_content"]
    .map((key) => `delta/${key}`)
    .concat("/delta", "choices/text", "audio/transcript", "function/arguments", "function_call/arguments"),
  texts: ["message/content", "content/text", "output/arguments"],
  report(count, get) {
    const error = get("/error") !== undefined || get("/response/error") !== undefined || get("/type") === "error";
    const at = REPORTS.find(({ input }) => count(input) !== undefined);
    if (!at) {
      // Some providers give only a total for embeddings.
      const total = get("/data") ? count("/usage/total_tokens") : undefined;
      return { input: total === undefined ? undefined : inputWithin(total), error };
    }
    const [input, total] = [count(at.input) as number, count(at.total)];
    // Some providers leave reasoning out of the output, though not out of the total.
    const outputs = [count(at.output), total === undefined ? undefined : total - input];
    const output = outputs.every((each) => each === undefined) ? undefined : (highest(...outputs) ?? 0);
    return { input: inputWithin(input, count(at.cached), count(at.written)), output, error };
  },
  isUsageEvent: (event) => event("/usage/prompt_tokens") !== undefined && !event("/choices/0") && !event("/error"),
};

function askForUsage({ get, offset: offsetOf, object }: ApiRequest): Edit {
  const replace = (pointer: string, insert: string): Edit => ({
    offset: offsetOf(pointer),
    remove: String(get(pointer)).length,
    insert,
  });
  const addTo = (pointer: string, member: string): Edit => {
    const { offset, isEmpty } = object(pointer);
    return { offset: offset + 1, remove: 0, insert: isEmpty ? member : `${member},` };
  };
  if (get(INCLUDE_USAGE) !== undefined) return replace(INCLUDE_USAGE, "true");
  if (get(OPTIONS) === null) return replace(OPTIONS, '{"include_usage":true}');
  return get(OPTIONS) === undefined
    ? addTo("", '"stream_options":{"include_usage":true}')
    : addTo(OPTIONS, '"include_usage":true');
}
