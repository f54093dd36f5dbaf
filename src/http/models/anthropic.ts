import type { Model } from "../../policy/schema.ts";
import { FALLBACK_POINTERS, readFallbacks } from "./fallbacks.ts";
import { finderOf, SEND_ALL, SEND_FILE } from "./signs.ts";
import { highest, type WireFormat } from "./wire-format.ts";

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

const TOOL_TYPES = TOOLS.map((tool) => `${tool}/type`);
const inBlocks = (field: string): string[] => BLOCKS.map((block) => `${block}/${field}`);

const showModel = ({ name, max_input, max_output }: Model): object => ({
  type: "model",
  id: name,
  display_name: name,
  created_at: "1970-01-01T00:00:00Z",
  max_input_tokens: max_input ?? null,
  max_tokens: max_output ?? null,
});

/** The Messages API. */
export const anthropic: WireFormat = {
  name: "anthropic",
  requestPointers: ["/model", "/max_tokens", "/stream", ...FALLBACK_POINTERS],
  media: ["source/data", "source/url", "source/file_id"],
  ask(request) {
    const { path, get, count } = request;
    const { names, limits } = readFallbacks(request);
    return {
      model: get("/model"),
      fallbacks: names,
      output: highest(count("/max_tokens"), ...limits),
      streams: get("/stream") === true,
      free: /\/messages\/count_tokens$/.test(path),
    };
  },
  findSigns: finderOf([
    { shows: "tiers", at: ["/speed", "/fallbacks/speed"], unless: /^standard$/ },
    { shows: "tiers", at: ["/inference_geo"], unless: /^global$/ },
    // With "default" in place of a list, the provider chooses the models.
    { shows: "tiers", at: ["/fallbacks"], only: /./ },
    { shows: "open", at: ["/fallbacks"], only: /./ },
    { names: "fallback", at: ["/fallbacks/model", "/models"] },
    { names: "helper", at: TOOLS.map((tool) => `${tool}/model`) },
    { shows: "search", at: TOOL_TYPES, only: /^web_search_/ },
    {
      shows: "tools",
      at: TOOL_TYPES,
      unless:
        /^(custom|mcp_toolset|(advisor|bash|browser|computer|memory|text_editor|tool_search|wait|web_(fetch|search))_\w+)$/,
    },
    { shows: "tools", at: ["/plugins"] },
    { shows: "long_cache", at: CACHES.map((cache) => `${cache}/ttl`), unless: /^5m$/ },
    { shows: "unsized", at: TOOL_TYPES, only: /^(web_fetch_|mcp_toolset)/ },
    { shows: "unsized", at: ["/mcp_servers"] },
    { shows: "document", at: inBlocks("type"), only: /^document$/ },
    { shows: "binary", at: inBlocks("source/type"), unless: /^(text|content)$/ },
    { shows: "inline", at: inBlocks("source/type"), only: /^text$/ },
    { shows: "stored", at: ["/container"] },
    { shows: "stored", at: ["/thread/previous_message_id"], advice: SEND_ALL },
    { shows: "stored", at: ["/messages/content/file_id", ...inBlocks("source/file_id")], advice: SEND_FILE },
  ]),
  usage: ["/usage"],
  opening: "/message/usage",
  cacheIsApart: true,
  marks: [
    { is: "ended", at: ["/stop_reason", "/delta/stop_reason"] },
    { is: "error", at: ["/error"] },
  ],
  model: ["/model", "/message/model", "/content_block/to/model"],
  deltas: ["delta/text", "delta/thinking", "delta/partial_json"],
  texts: ["content/text", "content/thinking"],
  showModel,
  showModels: (models) => ({
    data: models.map(showModel),
    has_more: false,
    first_id: models[0]?.name,
    last_id: models.at(-1)?.name,
  }),
};
