import { GATEWAY_HANDLERS } from "../../src/core/ledger/handlers.ts";
import { Ledger } from "../../src/core/ledger/ledger.ts";
import { MemoryStore } from "../../src/core/store/memory-store.ts";
import { compilePolicy } from "../../src/policy/compile.ts";

/** The production ledger over rows in memory, for one account with these limits. */
export function ledgerOf(limits, plans) {
  const policy = compilePolicy({ limits, plans, routes: [{ paths: ["/"], limits: [] }] });
  const all = { version: 0, definitions: [...policy.limits.values()].map(({ definition }) => definition) };
  const store = new MemoryStore();
  let lives = 0;
  const load = () =>
    new Ledger(store, {
      name: "account:a",
      nonce: `life-${++lives}`,
      scratch: new Map(),
      gatewayHandlers: GATEWAY_HANDLERS,
      keepsHistory: true,
      sendsEvents: true,
    });
  let ledger = load();
  let requests = 0;
  const account = {
    store,
    limits: all,
    rowsWritten: 0,
    run(at, command) {
      ledger.advance(at);
      const result = ledger.execute({ limits: all, ...command });
      const changes = ledger.save();
      account.rowsWritten += changes.size;
      store.write(changes);
      return result;
    },
    admission: (cost, more) => ({
      op: "admit",
      id: `req_${String(++requests).padStart(12, "0")}7`,
      limits: all,
      cost: { requests: 1, credits: 1, ...cost },
      caller: { account: "a" },
      ...more,
    }),
    admit: (at, cost, more) => account.run(at, account.admission(cost, more)),
    meters: (at) => Object.fromEntries(account.run(at, { op: "view" }).meters.map((meter) => [meter.name, meter])),
    /** Does all that is due by `at`, and tells when the object may delete itself. */
    forgettableAt(at) {
      do account.run(at, { op: "holds", limit: 1 });
      while (ledger.wakeAt() <= at);
      return ledger.forgettableAt();
    },
    /** Loses memory, as an eviction or a crash does. */
    restart() {
      ledger = load();
    },
  };
  return account;
}
