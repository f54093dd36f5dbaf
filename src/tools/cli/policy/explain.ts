import { Command } from "commander";
import type { Price, Sum } from "../../../policy/policy.ts";
import type { Condition, Value } from "../../../policy/schema.ts";
import { figure } from "../../table/figures.ts";
import { columns, print, printJson } from "../output.ts";
import {
  type ExplainedLimit,
  type ExplainedRoute,
  type ExplainedShare,
  type Explanation,
  explainRequest,
} from "./explanation.ts";
import { checkPlan, loadPolicy } from "./file.ts";

const UNROUTED = {
  none: "No route takes it: the gateway answers 404, and the middleware passes it on.",
  ambiguous: "Origins could read this path as different routes, so it gets 400.",
  gateway: "The gateway answers this path itself; no route or limit applies.",
};

const PERIOD_TEXT = { hour: "an hour", day: "a day", week: "a week", month: "a month", total: "in total" };

interface Options {
  policy: string;
  plan?: string;
  anonymous?: boolean;
  json?: boolean;
}

export const explain: Command = new Command("explain")
  .description("show the route that takes a request, with its limits and costs")
  .argument("<method>", "such as GET")
  .argument("<path>", "such as /v1/models, or a whole URL")
  .option("--policy <file>", "a TOML or JSON policy", "policy.toml")
  .option("--plan <name>", "show the numbers of this plan")
  .option("--anonymous", "explain a request with no credential")
  .option("--json", "print the result as JSON")
  .action(async (method: string, path: string, options: Options) => {
    if (!/^[A-Za-z-]+$/.test(method) || !(path.startsWith("/") || (/^https?:/.test(path) && URL.canParse(path))))
      throw new Error("Give a method and then a path, as in: esclusa explain GET /v1/models");
    const policy = await loadPolicy(options.policy);
    checkPlan(policy, options.plan);
    const explanation = explainRequest(policy, method, path, options.plan, options.anonymous);
    if (options.json) printJson(explanation);
    else print(explanationLines(explanation));
  });

function explanationLines({ method, path, plan, shadow, outcome, routes, anonymous }: Explanation): string[] {
  return [
    `${method} ${path}${plan ? `, on the plan ${plan}` : ""}`,
    ...(shadow ? ["The policy is in shadow: every request is forwarded, and refusals are only logged."] : []),
    ...(outcome === "matched" ? routes.flatMap(routeLines) : [UNROUTED[outcome]]),
    ...(routes.at(-1)?.when ? ["", "With any other value, the request gets 400."] : []),
    ...(anonymous === false ? ["", "A request with no credential may take another route: add --anonymous."] : []),
  ];
}

function routeLines(route: ExplainedRoute, position: number): string[] {
  const { index, label, when, params, limits, shares, costs, usage, hold, release } = route;
  const condition = when ? `, if ${[when].flat().map(testText).join(", and ")}` : position > 0 ? ", otherwise" : "";
  const facts: [string, string | undefined][] = [
    [
      "Captures",
      Object.entries(params)
        .map((pair) => pair.join(" = "))
        .join(", "),
    ],
    [
      "Caller",
      route.anonymous ? "only those with no credential" : route.public ? "anyone, with no key" : "needs a key",
    ],
    ["Scopes", route.scopes?.join(" and ")],
    ...costs.map((price, at): [string, string] => [at === 0 ? "Cost" : "", priceText(price)]),
    [
      "Usage",
      usage && release
        ? `settles the ${release.kind} as ${usage.api} reports it, at the prices of its own model`
        : usage &&
          `${usage.units.join(" and ")} as ${usage.api} reports them, at the prices of ${usage.model ?? "the request's model"}`,
    ],
    ["Request", usage?.edits === false ? "is sent unedited" : ""],
    ["Batches", route.batch ? "each element of an array is priced by its own route" : ""],
    ["No room", route.wait && `waits for up to ${route.wait}`],
    ["Client leaves", route.drain && `the response is read on for ${route.drain}`],
    ["Origin", route.origin],
    [
      "Refunds",
      costs.some(({ unit }) => unit !== "requests") ? [...new Set([...route.refund_on, 502])].join(", ") : "",
    ],
    ["Hold", hold && `${hold.kind}, for ${hold.ttl}; on expiry, ${hold.on_expiry}`],
    ["Releases", release?.kind],
    [
      "Answer",
      route.respond &&
        `the gateway's own, with ${route.respond === "models" ? "the table's models" : "the account's credits"}`,
    ],
    ["Dialect", route.dialect],
    ["Limiter down", route.on_failure === "allow" ? "allow: known callers pass" : "deny: 429"],
  ];
  const limitRows = [
    ...limits.map((limit) => [limit.name, limit.type, `per ${limit.per}`, limitText(limit)]),
    ...shares.map((share) => [share.name, share.type, "all callers", shareText(share)]),
  ];
  const body = [
    ...(limitRows.length > 0 ? columns(limitRows) : ["No limits"]),
    "",
    ...columns(facts.filter((fact): fact is [string, string] => Boolean(fact[1]))),
  ];
  return ["", `routes[${index}]: ${label}${condition}`, ...body.map((line) => line && `  ${line}`)];
}

function limitText(explained: ExplainedLimit): string {
  const { limit, unit, window, period, burst, overage, time_zone, penalty, count_on } = explained;
  const span = window ? ` in ${window}` : period ? ` ${PERIOD_TEXT[period]}` : " at once";
  return [
    limit === undefined ? `the ${unit} deposited` : `${figure(limit)} ${unit}${span}`,
    explained.by && `for each ${explained.by.map(valueText).join(" and ")}`,
    time_zone,
    burst !== undefined && `burst ${figure(burst)}`,
    overage !== undefined && `overage ${figure(overage)}`,
    explained.source === "plan" && "from the plan",
    explained.count_rejected && "refusals count",
    count_on && `counts only ${count_on.join(" and ")}`,
    penalty && `${penalty.after} refusals in ${penalty.within} block for ${penalty.block}`,
    explained.lease && "leased",
    explained.shadow && "shadow",
  ]
    .filter(Boolean)
    .join(", ");
}

function shareText({ limit, unit, window, weight, slow, shadow }: ExplainedShare): string {
  return [`${figure(limit)} ${unit} in ${window}`, `weight ${weight}`, slow && `slow after ${slow}`, shadow && "shadow"]
    .filter(Boolean)
    .join(", ");
}

function priceText({ unit, estimate = [0], actual }: Price): string {
  return `${unit}: ${sumText(estimate)}${actual ? `; then, from the response, ${sumText(actual)}` : ""}`;
}

function sumText(sum: Sum): string {
  return sum
    .map((term) =>
      typeof term === "number"
        ? figure(term)
        : `${valueText(term)}${term.times === undefined ? "" : ` * ${term.times}`}${term.divide ? ` / ${term.divide}` : ""}`,
    )
    .join(" + ");
}

function testText(test: Condition): string {
  return `${valueText(test)} is ${test.in.map((value) => JSON.stringify(value)).join(" or ")}`;
}

function valueText(value: Value): string {
  const source = (["header", "query", "param", "json", "form", "body"] as const).find(
    (each) => value[each] !== undefined,
  );
  return `${source} ${source && value[source]}${value.default === undefined ? "" : ` (default ${value.default})`}`;
}
