import type { Model } from "../../policy/schema.ts";
import { FALLBACK_POINTERS, readFallbacks } from "./fallbacks.ts";
import { finderOf, SEND_ALL, SEND_FILE, type SignFinder } from "./signs.ts";
import { DEAR_TIER } from "./spellings.ts";
import { type ApiRequest, type Edit, highest, type WireFormat } from "./wire-format.ts";

/** An origin may ignore the other call's limit on output, so that one must not lower what is reserved. */
const [CHAT_LIMITS, RESPONSES_LIMIT] = [["/max_tokens", "/max_completion_tokens"], "/max_output_tokens"];
const [OPTIONS, INCLUDE_USAGE] = ["/stream_options", "/stream_options/include_usage"];

/** A tool is in the request's list, or in an item of the input that adds or replaces one. */
const inTools = (...fields: string[]): string[] =>
  ["/tools", "/input/tools", "/input/tools/add/definition", "/input/tools/replace/definition"].flatMap((tool) =>
    fields.map((field) => `${tool}/${field}`),
  );

const PARTS = ["/messages/content", "/prediction/content", "/input/content", "/input/output"];

const inParts = (...fields: string[]): string[] => PARTS.flatMap((part) => fields.map((field) => `${part}/${field}`));
/** A stream has the whole response under `response`. */
const inResponse = (pointer: string): string[] => [pointer, `/response${pointer}`];

const SEARCH_TOOL = /^(openrouter:)?web_search(_\w+)?$/;
const FREE_TOOL =
  /^(function|custom|namespace|tool_search|mcp|clock|apply_patch|(local_)?shell|computer(_use_preview)?)$/;
const SEND_ITEMS = `${SEND_ALL}, with "store": false. In the AI SDK, set providerOptions.openai.store to false`;

const findInBody = finderOf([
  { shows: "tiers", at: ["/service_tier"], unless: /^(auto|default|flex|on_demand|standard(_only)?)$/ },
  { names: "fallback", at: ["/models", "/fallbacks/model", "/providerOptions/gateway/models"] },
  { names: "helper", at: inTools("model", "parameters/model") },
  { shows: "search", at: inTools("type"), only: SEARCH_TOOL },
  { shows: "forced_search", at: ["/web_search_options"] },
  { shows: "forced_search", at: ["/plugins/id"], only: /^web$/ },
  { shows: "tools", at: inTools("type"), unless: new RegExp(`${FREE_TOOL.source}|${SEARCH_TOOL.source}`) },
  { shows: "tools", at: inTools("environment/type"), unless: /^local$/ },
  { shows: "tools", at: ["/plugins/id"], unless: /^(web|file-parser|response-healing|context-compression)$/ },
  { shows: "tools", at: ["/plugins/pdf/engine"], unless: /^(native|pdf-text)$/ },
  { shows: "tools", at: ["/search_parameters/mode"], unless: /^off$/ },
  {
    shows: "long_cache",
    at: ["/prompt_cache_options/ttl", ...inParts("prompt_cache_breakpoint/ttl")],
    unless: /^30m$/,
  },
  {
    shows: "long_cache",
    at: ["/cache_control/ttl", "/tools/cache_control/ttl", ...inParts("cache_control/ttl")],
    unless: /^5m$/,
  },
  { shows: "unsized", at: inParts("file", "file_url", "file_data", "document_url", "audio_url", "video_url") },
  { shows: "unsized", at: inTools("type"), only: /^mcp$/ },
  { shows: "inline", at: inParts("input_audio") },
  { shows: "inline", at: ["/input/type"], only: /^image_generation_call$/ },
  { shows: "stored", at: ["/previous_response_id", "/conversation"], advice: SEND_ITEMS },
  { shows: "stored", at: ["/input/type"], only: /^item_reference$/, advice: SEND_ITEMS },
  { shows: "stored", at: ["/prompt/id"], advice: "Send the prompt's text in the request" },
  { shows: "stored", at: ["/messages/audio/id"], advice: "Send its transcript as the message's content" },
  { shows: "stored", at: [...inParts("file/file_id", "file_id"), "/input/file_id"], advice: SEND_FILE },
  {
    shows: "stored",
    at: ["/input/container_id", "/input/environment/container_id"],
    advice: "Leave the hosted tool's call out of the input",
  },
  {
    shows: "stored",
    at: inTools("vector_store_ids", "container/file_ids", "input_image_mask/file_id"),
    advice: SEND_FILE,
  },
  { shows: "stored", at: inTools("environment/container_id", "environment/file_ids", "environment/skills/skill_id") },
  { shows: "stored", at: inTools("container"), only: /./ },
]);

const showModel = ({ name }: Model): object => ({ id: name, object: "model", created: 0, owned_by: "system" });

/** Besides the signs, an item of the input that has an id and neither a type nor a role refers to a stored one. */
function findSigns(): SignFinder {
  const signs = findInBody();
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
    ...FALLBACK_POINTERS,
  ],
  media: ["image_url/url", "audio_url/url", "video_url/url", "input_audio/data"].concat(
    ["file", "content", "output", "audio", "frames", "input_image_mask"].flatMap((parent) =>
      ["image_url", "audio_url", "video_url", "file_data", "file_id", "file_url"].map((key) => `${parent}/${key}`),
    ),
  ),
  encoded: ["input/result"],
  ask(request) {
    const { path, get, count, flag } = request;
    const models = { model: get("/model"), fallbacks: readFallbacks(request).names };
    if (/\/embeddings$/i.test(path)) return { ...models, output: 0 };
    if (/\/responses\/input_tokens$/.test(path)) return { ...models, free: true };
    const [background, streams] = [flag("/background"), get("/stream") === true];
    if (/\/responses$/i.test(path)) return { ...models, output: highest(count(RESPONSES_LIMIT)), background, streams };
    const output = highest(...CHAT_LIMITS.map(count));
    const choices = highest(count("/n"), count("/best_of"));
    const askForUsage = flag("/stream") && !flag(INCLUDE_USAGE) ? () => usageEdit(request) : undefined;
    return { ...models, output, choices, background, streams, askForUsage };
  },
  findSigns,
  usage: [...inResponse("/usage"), "/x_groq/usage"],
  marks: [
    { is: "choice", at: ["/choices/*"] },
    { is: "ended", at: ["/choices/*/finish_reason"], only: /./ },
    { is: "ended", at: inResponse("/status"), only: /^(completed|incomplete|failed|cancelled)$/ },
    { is: "pending", at: inResponse("/status"), only: /^(queued|in_progress)$/ },
    { is: "error", at: inResponse("/error") },
    { is: "cancelled", at: inResponse("/status"), only: /^cancelled$/ },
    { is: "error", at: ["/type"], only: /^error$/ },
    { is: "search", at: inResponse("/output/*/type"), only: /^web_search_call$/ },
    { is: "visit", at: inResponse("/output/*/action/type"), only: /^(open_page|find(_in_page)?)$/ },
    {
      is: "unpriced",
      at: inResponse("/output/*/type"),
      only: /^(code_interpreter|file_search|image_generation|x_search)_call$/,
    },
    { is: "unpriced", at: inResponse("/service_tier"), only: DEAR_TIER },
    { is: "search", at: ["/choices/*/message/executed_tools/*/type"], only: /search/ },
    { is: "unpriced", at: ["/choices/*/message/executed_tools/*/type"], only: /^(?!.*search)/ },
    { is: "unpriced", at: ["/choices/*/delta/executed_tools"] },
  ],
  model: inResponse("/model"),
  deltas: ["content", "refusal", "reasoning", "reasoning_content"]
    .map((key) => `delta/${key}`)
    .concat("/delta", "choices/text", "audio/transcript", "function/arguments", "function_call/arguments"),
  texts: ["message/content", "content/text", "output/arguments"],
  showModel,
  showModels: (models) => ({ object: "list", data: models.map(showModel) }),
};

function usageEdit({ get, offset: offsetOf, object }: ApiRequest): Edit {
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
