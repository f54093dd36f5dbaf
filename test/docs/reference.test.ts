import { expect, test } from "vitest";
import { ownGateway } from "../support/gateway.ts";
import { json } from "../support/origin.ts";
import { blocksOf } from "./markdown.ts";

/** A gateway under the page's first policy that has this text, and an account with funds if it has a balance. */
async function setting(page, text) {
  const policy = blocksOf(`docs/${page}.md`).find(
    ({ language, code }) => language === "toml" && code.includes(text),
  ).code;
  const gateway = await ownGateway(policy);
  return { gateway, ...(await gateway.account({ funds: policy.includes('"balance"') ? 1_000_000 : 0 })) };
}

test("the example of a batch costs 11 credits", async () => {
  const { gateway, key, usage } = await setting("policy", "batch = true");
  await gateway.call("/rpc", { key, body: [{ method: "render" }, { method: "ping" }] });
  expect(await usage("credits")).toMatchObject({ used: 11 });
});

test("the example of an actual cost charges for the results, and nothing for a 500", async () => {
  const { gateway, key, usage } = await setting("billing", "X-Result-Count");
  for (const status of [200, 500]) {
    gateway.origin.handler = (_, response) => json(response, {}, status, { "X-Result-Count": "3" });
    await gateway.call("/search", { key });
  }
  expect(await usage("credits")).toMatchObject({ used: 3 });
});

test("the example of a hold sets 100 aside, and charges 83", async () => {
  const { gateway, key, usage } = await setting("billing", "release =");
  gateway.origin.handler = (_, response) => json(response, { id: "job_42", price: 83 });
  await gateway.call("/jobs", { key, body: {} });
  expect(await usage("balance")).toMatchObject({ used: 0, held: 100 });
  await gateway.call("/jobs/job_42/finish", { key });
  expect(await usage("balance")).toMatchObject({ used: 83, held: 0 });
});

test("the example of a model's call costs 6,000", async () => {
  const { gateway, key, usage } = await setting("models", "[models]");
  gateway.origin.handler = (_, response) => json(response, { usage: { prompt_tokens: 1000, completion_tokens: 200 } });
  await gateway.call("/v1/chat/completions", { key, body: { model: "large" } });
  expect(await usage("balance")).toMatchObject({ used: 6000 });
});
