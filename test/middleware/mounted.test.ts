import { Hono } from "hono";
import { expect, test } from "vitest";
import { esclusa } from "../../src/index.ts";
import { memoryNamespace } from "../../src/testing/testing.ts";
import { logLines, window } from "../direct/setting.ts";

const MOUNTS = {
  route: (use) => new Hono().route("/v1/acme", use(new Hono())),
  basePath: (use) => use(new Hono().basePath("/v1/acme")),
  nested: (use) => new Hono().route("/v1", new Hono().route("/:tenant", use(new Hono()))),
};
const items = (path) => ({ paths: [path], limits: ["items"] });
const rest = { paths: ["/*"], limits: [] };
const ROUTES = {
  "the path within the app": [items("/items")],
  "the path within the app, before a catch-all": [items("/items"), rest],
  "the whole path": [items("/v1/acme/items"), rest],
  "both, where the whole path wins": [{ paths: ["/items"], limits: [] }, items("/:version/acme/items")],
};

test.each(Object.keys(MOUNTS).flatMap((mount) => Object.keys(ROUTES).map((routes) => [mount, routes])))(
  "an app mounted by %s is limited by a policy that gives %s",
  async (mount, routes) => {
    logLines();
    const limit = esclusa({ policy: { limits: { items: window(1) }, routes: ROUTES[routes] }, account: () => "a" });
    const app = MOUNTS[mount]((inner) => inner.use(limit).get("/*", (c) => c.text("ok")));
    const env = { LIMITER: memoryNamespace() };
    const statuses = [];
    for (const path of ["items", "other", "items", "other"])
      statuses.push((await app.request(`/v1/acme/${path}`, {}, env)).status);
    expect(statuses).toEqual([200, 200, 429, 200]);
  },
);
