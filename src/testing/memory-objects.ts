import { waitUntil } from "#runtime";
import { PROTOCOL, type Result } from "../core/protocol/commands.ts";
import { MemoryStore } from "../core/store/memory-store.ts";
import { LedgerRunner } from "../objects/limiter/ledger-runner.ts";
import type { Namespace, Runner } from "../objects/limiter/limiter.ts";
import { PEER_BUDGET_MS } from "../objects/limiter/runtime.ts";
import { log } from "../runtime/log.ts";

interface Task {
  at: number;
  run(): void | Promise<void>;
}

/** `Limiter` objects in memory: the production runner, with a store that keeps its rows in a map. */
export class MemoryObjects implements Namespace {
  readonly #id = crypto.randomUUID();
  readonly #now: () => number;
  readonly #runners = new Map<string, LedgerRunner>();
  /** Alarms, under their object's name, and `after` timers. None has a real timer. */
  readonly #tasks = new Map<string | symbol, Task>();
  /** No task is due before this. */
  #nextAt = Infinity;
  #running: Promise<void> | undefined;

  constructor(now: () => number) {
    this.#now = now;
  }

  idFromName(name: string): string {
    return `${this.#id}/${name}`;
  }

  getByName(name: string): Runner {
    return {
      run: async (...args) => {
        await this.runDue();
        return this.#runner(name).receive(...args);
      },
    };
  }

  /** Runs the alarms and timers whose time has come, earliest first, and any that those set for the past. */
  runDue(): Promise<void> | undefined {
    if (!this.#running && this.#nextAt <= this.#now()) {
      this.#running = this.#runTasks().finally(() => {
        this.#running = undefined;
      });
    }
    return this.#running;
  }

  async #runTasks(): Promise<void> {
    while (this.#nextAt <= this.#now()) {
      const due = [...this.#tasks].filter(([, { at }]) => at <= this.#now()).sort(([, a], [, b]) => a.at - b.at);
      for (const [key, task] of due) {
        // An earlier task may have moved or removed this alarm.
        if (this.#tasks.get(key) !== task) continue;
        this.#tasks.delete(key);
        await task.run();
      }
      this.#nextAt = [...this.#tasks.values()].reduce((least, { at }) => Math.min(least, at), Infinity);
    }
  }

  #schedule(key: string | symbol, task: Task): void {
    this.#tasks.set(key, task);
    this.#nextAt = Math.min(this.#nextAt, task.at);
  }

  #runner(name: string): LedgerRunner {
    const known = this.#runners.get(name);
    if (known) return known;
    const store = new MemoryStore();
    const runner: LedgerRunner = new LedgerRunner({
      name,
      storage: {
        get: (key) => store.get(key),
        list: (range) => store.list(range),
        write: (changes) => store.write(changes),
        clear: () => {
          store.clear();
          this.#tasks.delete(name);
        },
      },
      now: this.#now,
      // Not through `getByName`, which would make an alarm's call wait for that same alarm to end.
      call: async (object, commands) =>
        JSON.parse(await this.#runner(object).receive(PROTOCOL, JSON.stringify(commands), PEER_BUDGET_MS)) as Result[],
      setAlarm: (at) => this.#schedule(name, { at, run: () => runner.alarm() }),
      after: (ms, run) => this.#schedule(Symbol(name), { at: this.#now() + ms, run }),
      log: (line) => log.write(line, waitUntil),
    });
    this.#runners.set(name, runner);
    return runner;
  }
}
