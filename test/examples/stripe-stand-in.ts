import { json, startOrigin } from "../support/origin.ts";

const MINUTE = 60_000;
const DAY = 86_400_000;

/**
 * Stripe's meter events and summaries, on loopback. It forgets an identifier after 24 hours, takes timestamps of the
 * last 35 days, and adds an event to its totals after 30 minutes. It has every customer but `cus_unknown`
 * and `cus_deleted`, whose events it accepts and drops. The meters' `fault` is "down", or "lost-reply" to take events and
 * not answer.
 */
export async function startStripe({ key, meter, eventName, now }) {
  const refusal = (message, status = 400) => [{ error: { type: "invalid_request_error", message } }, status];

  function create(form) {
    const [identifier, at, value] = [form.get("identifier"), form.get("timestamp") * 1000, form.get("payload[value]")];
    if (form.get("event_name") !== eventName || !/^-?\d+$/.test(value)) return refusal("Bad name or value");
    if (!(at > now() - 35 * DAY && at <= now() + 5 * MINUTE)) return refusal("Bad timestamp");
    if (stripe.events.some((event) => event.identifier === identifier && now() < event.created + DAY))
      return refusal(`An event already exists with identifier ${identifier}.`);
    const customer = form.get("payload[stripe_customer_id]");
    if (!["cus_unknown", "cus_deleted"].includes(customer))
      stripe.events.push({ identifier, customer, value: Number(value), at, created: now() });
    return [{ object: "billing.meter_event", identifier }];
  }

  function summarize(query) {
    const [start, end] = [query.get("start_time") * 1000, query.get("end_time") * 1000];
    if (start % MINUTE || end % MINUTE || !(start < end)) return refusal("Bad range");
    const total = stripe.events
      .filter(({ customer, at }) => customer === query.get("customer") && at >= start && at < end)
      .filter(({ created }) => now() >= created + 30 * MINUTE)
      .reduce((sum, { value }) => sum + value, 0);
    return [{ object: "list", has_more: false, data: [{ aggregated_value: total }] }];
  }

  function answer({ method, url, headers, body }) {
    const { pathname, searchParams } = new URL(url, server.url);
    if (headers.authorization !== `Bearer ${key}`) return refusal("Bad key", 401);
    if (method === "GET" && pathname === `/v1/billing/meters/${meter}/event_summaries`) return summarize(searchParams);
    if (pathname === "/v1/subscriptions")
      return [{ data: stripe.subscriptions.filter(({ customer }) => customer === searchParams.get("customer")) }];
    const [, id] = /^\/v1\/customers\/(.+)/.exec(pathname) ?? [];
    if (id === "cus_unknown") return refusal("No such customer", 404);
    if (id) return [{ id, object: "customer", deleted: id === "cus_deleted" || undefined }];
    const isForm = headers["content-type"]?.startsWith("application/x-www-form-urlencoded");
    if (isForm && pathname === "/v1/billing/meter_events") return create(new URLSearchParams(body.toString()));
    return refusal("No such call", 404);
  }

  const server = await startOrigin((request, response) => {
    if (stripe.fault === "down" && request.url.startsWith("/v1/billing/"))
      return json(response, { error: { type: "api_error" } }, 503);
    const reply = answer(request);
    if (stripe.fault === "lost-reply" && request.method === "POST") response.destroy();
    else json(response, ...reply);
  });
  const stripe = { url: server.url, close: server.close, events: [], subscriptions: [], fault: undefined };
  return stripe;
}
