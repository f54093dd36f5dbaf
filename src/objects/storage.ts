import type { Changes, Range, Store } from "../core/store/rows.ts";

export interface Storage extends Store {
  /** All or nothing. The runtime holds back every message of the object until it is confirmed. */
  write(changes: Changes): void;
  /** Removes every row, and the alarm. */
  clear(): void | Promise<void>;
}

/** Rows in the object's SQLite key-value table, where a write is billed as one row and needs no set-up. */
export function sqliteStorage(storage: DurableObjectStorage): Storage {
  const { kv } = storage;
  return {
    get: (key: string) => kv.get<string>(key),
    list: (range: Range) => kv.list<string>(range),
    write: (changes: Changes) => {
      const apply = (): void => {
        for (const [key, value] of changes) {
          if (value === undefined) kv.delete(key);
          else kv.put(key, value);
        }
      };
      if (changes.size > 1) storage.transactionSync(apply);
      else apply();
    },
    clear: () => storage.deleteAll(),
  };
}
