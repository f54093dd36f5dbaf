import { build } from "esbuild";
import { expect, test } from "vitest";
import { sharedGateway } from "../support/gateway.ts";

const app = sharedGateway({}, { entry: "test/identity/app.ts" });
const write = (caller) => app.call("/write", { headers: { "x-caller": JSON.stringify(caller) } });

test.each([
  [undefined, 200, "written"],
  [["read", "write"], 200, "written"],
  [["read"], 403, "insufficient_scope"],
  [[], 403, "insufficient_scope"],
  ["rewrite", 500, "must be a list"],
])("`account` returns the scopes %j: %d", async (scopes, status, text) => {
  expect(await write({ id: "a", scopes })).toMatchObject({ status, text: expect.stringContaining(text) });
});

test.each([
  [{ scopes: ["read"] }, 403],
  [{ expires_at: "2020-01-01T00:00:00Z" }, 401],
])("an operator's %j holds for a key that the app names", async (terms, status) => {
  const key = `key-${status}`;
  await app.must("PATCH", `/accounts/b/keys/${key}`, terms);
  expect((await write({ id: "b", key, scopes: ["write"] })).status).toBe(status);
});

test("the app keeps its own secrets, so the admin API rotates none", async () => {
  expect((await app.admin("POST", "/accounts/b/keys/any/rotate", {})).status).toBe(404);
});

test.each(["src/index.ts", "src/admin/functions.ts", "src/client/client.ts"])(
  "%s does not import jose",
  async (entry) => {
    const { metafile } = await build({
      entryPoints: [entry],
      bundle: true,
      write: false,
      metafile: true,
      format: "esm",
      conditions: ["workerd"],
      external: ["cloudflare:*"],
    });
    expect(Object.keys(metafile.inputs).filter((file) => file.includes("/jose/"))).toEqual([]);
  },
);
