import { routedPath } from "../../policy/paths.ts";
import type { RequestState } from "../middleware/request-state.ts";
import type { Answer } from "../responses/answer.ts";
import { API_ERRORS } from "../responses/api-errors.ts";
import { notOffered } from "./prices.ts";
import type { WireFormat } from "./wire-format.ts";

const json = (status: number, body: object): Answer => [
  JSON.stringify(body),
  { status, headers: { "Content-Type": "application/json", "Cache-Control": "no-store" } },
];

/** The table's models, or the one whose name follows `/models/` in the path. */
export function listModels(format: WireFormat, { policy: { models }, requestId }: RequestState, path: string): Answer {
  const [, name] = /\/models\/(.+)$/i.exec(routedPath(new URL(`http://host${path}`))) ?? [];
  if (name === undefined) return json(200, format.showModels([...new Set(models.values())]));
  const model = models.get(name);
  if (model) return json(200, format.showModel(model));
  const wording = { status: 404, reason: "not_found", sentence: notOffered(name) } as const;
  return json(404, API_ERRORS[format.name](wording, requestId));
}
