// `esclusa/apis`. An app imports the ones that its routes name. Without one, its bundle has no code for models at all.
import { anthropic as anthropicFormat } from "./anthropic.ts";
import { gemini as geminiFormat } from "./gemini.ts";
import { inspect } from "./inspection.ts";
import { listModels } from "./list.ts";
import type { ModelApi } from "./model-api.ts";
import { ollama as ollamaFormat } from "./ollama.ts";
import { openai as openaiFormat } from "./openai.ts";
import type { WireFormat } from "./wire-format.ts";

function metered(format: WireFormat): ModelApi {
  return { name: format.name, format, inspect, list: (state, path) => listModels(format, state, path) };
}

export type { ModelApi };
export const anthropic: ModelApi = /* @__PURE__ */ metered(anthropicFormat);
export const gemini: ModelApi = /* @__PURE__ */ metered(geminiFormat);
export const ollama: ModelApi = /* @__PURE__ */ metered(ollamaFormat);
export const openai: ModelApi = /* @__PURE__ */ metered(openaiFormat);
