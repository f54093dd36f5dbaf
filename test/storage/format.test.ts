import { readFile } from "node:fs/promises";
import { expect, test } from "vitest";
import { FORMAT } from "../../src/core/store/format.ts";
import { T0 } from "../support/gateway.ts";
import { openFixture } from "./fixture.ts";
import { OBJECTS, viewsOf } from "./scene.ts";

const key = "live-key";

test.each(Array.from({ length: FORMAT }, (_, index) => index + 1))(
  "state stored in format %d opens whole, and carries on",
  async (format) => {
    const gateway = await openFixture(format);
    const status = async (path, options) => (await gateway.call(path, { key, ...options })).status;
    const send = async (what, body) => gateway.must("POST", `/accounts/acme/${what}`, body);
    const settle = (id, money) => send("settlements", { kind: "task", id, cost: { money } });
    expect(await viewsOf(gateway)).toMatchObject(
      JSON.parse(await readFile(`test/storage/format-${format}.json`, "utf8")),
    );

    expect([
      await status("/api", { key: "old-key" }),
      await status("/api", { key: "closed-key" }),
      await status("/stream"),
    ]).toEqual([401, 403, 429]);
    expect(
      (await gateway.call("/login", { headers: { "CF-Connecting-IP": "192.0.2.1" } })).headers["retry-after"],
    ).toBe("3600");
    expect((await send("deposits", { id: "invoice-1", amount: 1000 })).repeated).toBe(true);
    expect([await settle("settled", 30), await settle("open", 55)]).toEqual([
      { status: "repeated" },
      { status: "settled" },
    ]);
    expect(await status("/task", { headers: { "x-body": '{"id":"early"}' } })).toBe(200);
    await expect
      .poll(async () => (await gateway.must("GET", "/platform")).limits.platform)
      .toMatchObject({ used: 115, held: 0 });
    await gateway.must("PATCH", "/teams/red", { overrides: { team: { limit: 115 } } });
    expect(await status("/task")).toBe(402);

    await gateway.clock(T0 + 3_600_000 + 200);
    expect((await gateway.must("GET", "/accounts/acme")).limits).toMatchObject({
      window: { limit: 300, used: 100 },
      credits: { used: 340 },
      slots: { used: 0 },
      balance: { limit: 1000, used: 115, held: 0 },
    });
  },
);

test("the newest fixture has every kind of row that docs/developers/storage.md lists", async () => {
  const gateway = await openFixture(FORMAT);
  await gateway.must("GET", "/policy");
  const dumps = await Promise.all(OBJECTS.map((object) => gateway.object(object, "dump")));
  const stored = new Set(dumps.flatMap(({ rows }) => Object.keys(rows).map((row) => row.split("/")[0])));
  const firstCells = (await readFile("docs/developers/storage.md", "utf8")).match(/^\| `[^|]*/gm);
  expect(stored).toEqual(new Set(firstCells.join().match(/(?<=`)[a-z][a-z-]*/g)));
});

test.each(["account:acme", "directory"])(
  "%s, stored by a newer release, refuses and changes nothing",
  async (object) => {
    const gateway = await openFixture(FORMAT);
    const { rows } = await gateway.object(object, "dump");
    await gateway.object(object, "load", { head: JSON.stringify({ ...JSON.parse(rows.head), format: FORMAT + 1 }) });
    await gateway.evict(object);
    const before = await gateway.object(object, "dump");
    await gateway.clock(T0 + 86_400_000);
    expect(await gateway.call("/api", { key })).toMatchObject({ status: 429, headers: { "retry-after": "1" } });
    const cause = expect.stringContaining(`the stored format is ${FORMAT + 1}`);
    expect(await gateway.admin("POST", "/accounts/acme/deposits", { id: "more", amount: 1 })).toMatchObject({
      status: 503,
      body: { error: cause },
    });
    expect((await gateway.admin("DELETE", "/accounts/acme")).status).toBe(503);
    expect(await gateway.object(object, "dump")).toEqual(before);
  },
);
