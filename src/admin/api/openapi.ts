import type * as v from "valibot";
import { jsonSchemaOf } from "../../policy/json-schema.ts";
import { VERSION } from "../../runtime/release.ts";
import { rolesFor } from "../access/operator.ts";
import { ENDPOINTS, type Endpoint, OWN_ENDPOINTS, parametersOf, takesPolicy } from "./endpoints.ts";
import * as views from "./views.ts";

type Described = Endpoint & { security?: object[] };

const OPEN_ENDPOINTS: Described[] = [
  {
    method: "GET",
    path: "/status",
    summary: "Check the limiter now; 503 when it is down",
    answer: views.status,
    security: [],
  },
  ...Object.values(OWN_ENDPOINTS).map((own): Described => ({ ...own, security: [{ apiKey: [] }] })),
];

const GENERAL_RULES =
  "Pass a list's `next` as `after` until there is none, even past an empty page. " +
  "Reading a team or the platform recalls what each account has borrowed of it, so do not poll those rapidly.";

function jsonSchema(schema: v.GenericSchema, io: "input" | "output"): object {
  const { $schema: _, ...converted } = jsonSchemaOf(schema, { typeMode: io, target: "draft-2020-12" });
  return converted;
}

function operation(endpoint: Described): object {
  const { method, path, summary, action, body, query, answer, creates, settles, security } = endpoint;
  const json = (schema: v.GenericSchema, io: "input" | "output") => ({
    "application/json": { schema: jsonSchema(schema, io) },
  });
  const content = "entries" in answer ? json(answer, "output") : { "text/plain": { schema: { type: "string" } } };
  const success = (description: string): object => ({ description, content });
  return {
    operationId:
      method.toLowerCase() + path.replace(/\/(:?)(.)/g, (_, param, first) => (param ? "By" : "") + first.toUpperCase()),
    summary,
    description: action && `It needs the role ${rolesFor(action)}.`,
    security: security ?? [{ adminToken: [] }, ...(settles ? [{ settleToken: [] }] : [])],
    parameters: [
      ...parametersOf(endpoint).map((name) => ({ name, in: "path", required: true, schema: { type: "string" } })),
      ...Object.entries(query?.entries ?? {}).map(([name, schema]) => ({
        name,
        in: "query",
        schema: jsonSchema(schema, name === "limit" ? "output" : "input"),
      })),
    ],
    requestBody: body && {
      content: {
        ...json(body, "input"),
        ...(takesPolicy(endpoint) && { "application/toml": { schema: { type: "string" } } }),
      },
    },
    responses: {
      200: success(creates ? "It was there already" : "Done"),
      ...(creates && { 201: success("Made") }),
      default: { description: "Not done", content: json(views.error, "output") },
    },
  };
}

/** The gateway's own API, described from the schemas that check its input. */
export function openApiDocument(): object {
  const paths: Record<string, Record<string, object>> = {};
  for (const endpoint of [...Object.values(ENDPOINTS), ...OPEN_ENDPOINTS]) {
    const path = endpoint.path.replace(/:(\w+)/g, "{$1}");
    paths[path] = { ...paths[path], [endpoint.method.toLowerCase()]: operation(endpoint) };
  }
  const token = { type: "http", scheme: "bearer" };
  return {
    openapi: "3.1.0",
    info: { title: "Esclusa admin API", version: VERSION, description: GENERAL_RULES },
    servers: [{ url: "/_esclusa" }],
    paths,
    components: {
      securitySchemes: {
        adminToken: token,
        settleToken: token,
        apiKey: { type: "apiKey", in: "header", name: "X-API-Key" },
      },
    },
  };
}
