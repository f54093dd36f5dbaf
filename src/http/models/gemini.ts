import type { Model } from "../../policy/schema.ts";
import { finderOf, SEND_FILE } from "./signs.ts";
import { type ApiRequest, highest, type WireFormat } from "./wire-format.ts";

/** The API takes each field in two spellings. */
const spellings = (name: string): string[] => [name, name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`)];
const within = (parent: string, key: string): string[] =>
  spellings(parent).flatMap((each) => spellings(key).map((spelt) => `${each}/${spelt}`));

const OUTPUT_LIMITS = within("/generationConfig", "maxOutputTokens");
const CHOICES = within("/generationConfig", "candidateCount");
const PAID_TOOLS = ["googleMaps", "enterpriseWebSearch", "exaAiSearch", "parallelAiSearch", "retrieval"];
const FILES = ["/contents", "/systemInstruction"]
  .flatMap((holder) => [holder, ...within(`${holder}/parts`, "functionResponse")])
  .flatMap((holder) => within(`${holder}/parts`, "fileData"))
  .flatMap((file) => spellings("fileUri").map((key) => `${file}/${key}`));
const INLINE_TYPES = within("/contents/parts", "inlineData").flatMap((data) =>
  spellings("mimeType").map((key) => `${data}/${key}`),
);
/** Any other file is fetched with the request's credential. */
const PUBLIC_URL = /^https:\/\/(?![^/]*google)[\w.-]+\//i;
const inTools = (...tools: string[]): string[] => tools.flatMap((tool) => within("/tools", tool));

const showModel = ({ name, output, max_input, max_output }: Model): object => ({
  name: `models/${name}`,
  displayName: name,
  inputTokenLimit: max_input,
  outputTokenLimit: max_output,
  supportedGenerationMethods: [output === undefined ? "embedContent" : "generateContent", "countTokens"],
});

/** `generateContent` and `streamGenerateContent`, as events or as an array. The path names the model. */
export const gemini: WireFormat = {
  name: "gemini",
  requestPointers: [...OUTPUT_LIMITS, ...CHOICES],
  media: [...within("inlineData", "data"), ...within("fileData", "fileUri")],
  encoded: within("parts", "thoughtSignature"),
  ask(request) {
    const { path, count } = request;
    checkUsageIsReadable(request);
    const [, model, method = ""] = /\/models\/([^/]+):(\w+)$/.exec(path) ?? [];
    if (method === "countTokens") return { model, free: true };
    // These answer with an operation to poll, which has no usage.
    const background = /^(batchGenerate|asyncBatch)|LongRunning$/i.test(method);
    if (/embed/i.test(method)) return { model, output: 0, background };
    const [output, choices] = [highest(...OUTPUT_LIMITS.map(count)), highest(...CHOICES.map(count))];
    return { model, output, choices, background, streams: /^stream/i.test(method) };
  },
  findSigns: finderOf([
    { shows: "tiers", at: spellings("/serviceTier"), unless: /^(unspecified|standard|flex)$/i },
    { shows: "search", at: inTools("googleSearch", "googleSearchRetrieval") },
    { shows: "tools", at: inTools(...PAID_TOOLS) },
    { shows: "unsized", at: [...FILES, ...inTools("urlContext", "mcpServers")] },
    { shows: "unsized", at: INLINE_TYPES, only: /pdf|^video/i },
    { shows: "inline", at: INLINE_TYPES, unless: /^image/i },
    { shows: "inline", at: within("/contents/parts", "thoughtSignature") },
    { shows: "stored", at: spellings("/cachedContent"), advice: "Send what it holds in the request's contents" },
    { shows: "stored", at: inTools("fileSearch", "retrieval") },
    { shows: "stored", at: FILES, unless: PUBLIC_URL, advice: `${SEND_FILE} that is not Google's` },
  ]),
  usage: ["/usageMetadata"],
  omitsZeros: true,
  guesses: true,
  marks: [
    { is: "ended", at: ["/candidates/*/finishReason", "/promptFeedback/blockReason"] },
    { is: "error", at: ["/error"] },
    { is: "search", at: ["/candidates/*/groundingMetadata/webSearchQueries/*"], only: /./ },
    { is: "query", at: ["/candidates/*/content/parts/*/toolCall/args/queries/*"], only: /./ },
    { is: "unpriced", at: ["/candidates/*/groundingMetadata/groundingChunks/*/maps"] },
  ],
  model: [],
  deltas: ["parts/text", "args/*", "executableCode/code"],
  texts: [],
  showModel,
  showModels: (models) => ({ models: models.map(showModel) }),
};

/** Google lets a client leave fields out of any response, or have it in a format other than JSON. */
function checkUsageIsReadable({ query, headers, refuse }: ApiRequest): void {
  const cause = "is not offered here, since the response would have no usage that can be read";
  if (headers.has("x-goog-fieldmask")) refuse(`The header X-Goog-FieldMask ${cause}`);
  for (const [name, value] of query) {
    if (/^\$?(fields|callback)$/i.test(name)) refuse(`The query parameter ${name} ${cause}`);
    if (/^\$?alt$/i.test(name) && !/^(sse|json)(;|$)/i.test(value))
      refuse(`An ${name} other than sse or json ${cause}`);
  }
}
