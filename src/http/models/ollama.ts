import type { Model } from "../../policy/schema.ts";
import { finderOf } from "./signs.ts";
import { highest, type WireFormat } from "./wire-format.ts";

const showModel = ({ name }: Model): object => ({
  name,
  model: name,
  modified_at: "1970-01-01T00:00:00Z",
  size: 0,
  digest: "",
  details: {},
});

/** `/api/chat`, `/api/generate` and `/api/embed`. */
export const ollama: WireFormat = {
  name: "ollama",
  requestPointers: ["/model", "/options/num_predict", "/stream"],
  media: ["/images", "messages/images"],
  ask({ path, get, count }) {
    const model = get("/model");
    if (/\/embed(dings)?$/i.test(path)) return { model, output: 0 };
    return { model, output: highest(count("/options/num_predict")), streams: get("/stream") !== false };
  },
  findSigns: finderOf([]),
  usage: ["/prompt_eval_count", "/prompt_eval_cached_count", "/eval_count"],
  omitsZeros: true,
  marks: [
    { is: "ended", at: ["/done"], only: /^true$/ },
    { is: "error", at: ["/error"] },
  ],
  model: [],
  deltas: ["/response", "/thinking", "message/content", "message/thinking", "arguments/*"],
  texts: [],
  showModel,
  showModels: (models) => ({ models: models.map(showModel) }),
};
