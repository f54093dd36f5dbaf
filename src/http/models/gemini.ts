import { finderOf } from "./extras.ts";
import { type ApiRequest, highest, inputWithin, type WireFormat } from "./wire-format.ts";

/** The API takes each field in two spellings. */
const spellings = (name: string): string[] => [name, name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`)];
const within = (parent: string, key: string): string[] =>
  spellings(parent).flatMap((each) => spellings(key).map((spelt) => `${each}/${spelt}`));

const OUTPUT_LIMITS = within("/generationConfig", "maxOutputTokens");
const CHOICES = within("/generationConfig", "candidateCount");
const [PROMPT, TOOL_RESULTS, CACHED, CANDIDATES, THOUGHTS] = [
  "/usageMetadata/promptTokenCount",
  "/usageMetadata/toolUsePromptTokenCount",
  "/usageMetadata/cachedContentTokenCount",
  "/usageMetadata/candidatesTokenCount",
  "/usageMetadata/thoughtsTokenCount",
];
const PAID_TOOLS = [
  ...["googleSearch", "googleSearchRetrieval", "googleMaps", "enterpriseWebSearch"],
  ...["exaAiSearch", "parallelAiSearch", "retrieval"],
];
const FILES = ["/contents", "/systemInstruction"]
  .flatMap((holder) => [holder, ...within(`${holder}/parts`, "functionResponse")])
  .flatMap((holder) => within(`${holder}/parts`, "fileData"))
  .flatMap((file) => spellings("fileUri").map((key) => `${file}/${key}`));
/** Any other file is fetched with the request's credential. */
const PUBLIC_URL = /^https:\/\/(?![^/]*google)[\w.-]+\//i;
const ENDINGS = ["/candidates/0/finishReason", "/promptFeedback/blockReason"];

/** `generateContent` and `streamGenerateContent`, as events or as an array. The path names the model. */
export const gemini: WireFormat = {
  name: "gemini",
  requestPointers: [...OUTPUT_LIMITS, ...CHOICES],
  media: [...within("inlineData", "data"), ...within("fileData", "fileUri")],
  ask(request) {
    const { path, count } = request;
    checkFormat(request);
    const [, model, method = ""] = /\/models\/([^/]+):(\w+)$/.exec(path) ?? [];
    if (method === "countTokens") return { model, free: true };
    // These answer with an operation to poll, which has no usage.
    const background = /^(batchGenerate|asyncBatch)|LongRunning$/i.test(method);
    if (/embed/i.test(method)) return { model, output: 0, background };
    return { model, output: highest(...OUTPUT_LIMITS.map(count)), choices: highest(...CHOICES.map(count)), background };
  },
  findExtras: finderOf([
    { extra: "tiers", at: spellings("/serviceTier"), unless: /^(unspecified|standard|flex)$/i },
    { extra: "tools", at: PAID_TOOLS.flatMap((tool) => within("/tools", tool)) },
    { extra: "stored", at: [...spellings("/cachedContent"), ...within("/tools", "fileSearch"), "/tools/retrieval"] },
    { extra: "stored", at: FILES, unless: PUBLIC_URL },
  ]),
  responsePointers: [PROMPT, TOOL_RESULTS, CACHED, CANDIDATES, THOUGHTS, ...ENDINGS, "/error"],
  deltas: ["parts/text", "args/*", "executableCode/code"],
  texts: [],
  report(count, get) {
    const [prompt, candidates, thoughts = 0] = [PROMPT, CANDIDATES, THOUGHTS].map(count);
    // A count of 0 is left out, so only the end of the answer tells it from one that is still to come.
    const hasEnded = ENDINGS.some((pointer) => get(pointer) !== undefined);
    const hasOutput = candidates !== undefined || hasEnded;
    return {
      input: prompt === undefined ? undefined : inputWithin(prompt + (count(TOOL_RESULTS) ?? 0), count(CACHED)),
      output: prompt !== undefined && hasOutput ? (candidates ?? 0) + thoughts : undefined,
      isRunning: !hasEnded,
      leastOutput: thoughts,
      error: get("/error") !== undefined,
    };
  },
};

/** Google lets a client leave fields out of any response, or have it in a format other than JSON. */
function checkFormat({ query, headers, refuse }: ApiRequest): void {
  const cause = "is not offered here, since the response would have no usage that can be read";
  if (headers.has("x-goog-fieldmask")) refuse(`The header X-Goog-FieldMask ${cause}`);
  for (const [name, value] of query) {
    if (/^\$?(fields|callback)$/i.test(name)) refuse(`The query parameter ${name} ${cause}`);
    if (/^\$?alt$/i.test(name) && !/^(sse|json)(;|$)/i.test(value))
      refuse(`An ${name} other than sse or json ${cause}`);
  }
}
