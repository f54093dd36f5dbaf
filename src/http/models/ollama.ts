import { highest, inputWithin, type WireFormat } from "./wire-format.ts";

const [INPUT, OUTPUT] = ["/prompt_eval_count", "/eval_count"];

/** `/api/chat`, `/api/generate` and `/api/embed`. */
export const ollama: WireFormat = {
  name: "ollama",
  requestPointers: ["/model", "/options/num_predict"],
  media: ["/images", "messages/images"],
  ask: ({ path, get, count }) => ({
    model: get("/model"),
    output: /\/embed(dings)?$/i.test(path) ? 0 : highest(count("/options/num_predict")),
  }),
  responsePointers: [INPUT, OUTPUT, "/error"],
  deltas: ["/response", "/thinking", "message/content", "message/thinking", "arguments/*"],
  texts: [],
  report(count, get) {
    const error = get("/error") !== undefined;
    // Both counts come with the last line, which leaves out one that is 0.
    if ((count(INPUT) ?? count(OUTPUT)) === undefined) return { error };
    return { input: inputWithin(count(INPUT) ?? 0), output: count(OUTPUT) ?? 0, error };
  },
};
