// `esclusa/apis`. An app imports the ones that its routes name, so that the others stay out of its bundle.
export { anthropic } from "./anthropic.ts";
export type { ModelApi } from "./api.ts";
export { gemini } from "./gemini.ts";
export { ollama } from "./ollama.ts";
export { openai } from "./openai.ts";
