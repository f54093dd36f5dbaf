import { hash } from "node:crypto";
import { quoted, thousandsOf } from "../../table/cells.ts";
import { HEAD_LINES, readLines } from "../../table/lines.ts";
import { Lookalikes } from "../../table/lookalikes.ts";
import { type Row, Table } from "../../table/table.ts";
import { type CellValue, isCellFault, isEmpty, KeyCells, type KeyState, type Terms } from "./cells.ts";
import { type Column, type Field, HEADER_SIGNS, type KeyColumns, keyColumns, STATE_FIELDS } from "./columns.ts";

const SETTINGS = ["plan", "billing day", "credits used", "region"] as const;
const KEY_FIELDS = ["account", "id", "name", "team", "expiry", "scopes", "state"] as const;
/** A longer value may be a key in the wrong column, so no message shows it. */
export const MAX_SHOWN = 15;
/** Reading stops after this many problems, since the file is then wrong throughout. */
const MAX_PROBLEMS = 1000;

type Values = Partial<Record<Field, CellValue>>;

export interface KeyRow {
  line: number;
  account: string;
  sha256: string;
  id?: string;
  name?: string;
  team?: string;
  expiry?: number;
  scopes?: string[];
  state: KeyState;
}

export interface Reading extends Terms {
  ignoreColumn?: string[];
  /** The accounts that the gateway has. */
  accounts?: Set<string>;
}

export type Settings = Partial<Record<(typeof SETTINGS)[number], { value: string | number; line: number }>>;

export interface LineProblem {
  line: number;
  message: string;
}

/** A CSV export of keys, checked whole, with each account's settings merged from its rows. */
export class KeyFile {
  /** By hash. */
  readonly keys = new Map<string, KeyRow>();
  readonly accounts = new Map<string, Settings>();
  readonly problems: LineProblem[] = [];
  readonly columns: KeyColumns;
  readonly cells: KeyCells;
  /** The unknown columns that have been empty so far. */
  readonly #unknown: Set<Column>;
  readonly #lookalikes: Record<"account" | "team", Lookalikes>;
  readonly #idLines = new Map<string, number>();

  static async read(path: string, reading: Reading): Promise<KeyFile> {
    let table: Table | undefined;
    let file: KeyFile | undefined;
    for await (const lines of readLines(path)) {
      table ??= Table.find(lines, HEADER_SIGNS);
      if (!table) break;
      file ??= new KeyFile(table, reading);
      for (const row of table.rows(lines)) file.#add(row);
      if (file.problems.length >= MAX_PROBLEMS) return file;
    }
    if (!table || !file)
      throw new Error(
        `${path} has no header in its first ${HEAD_LINES} lines. It needs a column named "account", and one named "key" or "sha256"`,
      );
    for (const row of table.end()) file.#add(row);
    return file;
  }

  private constructor(table: Table, reading: Reading) {
    this.cells = new KeyCells({ ...reading, thousands: thousandsOf(table.separator, reading.thousands) });
    this.columns = keyColumns(table, reading.ignoreColumn ?? []);
    this.#unknown = new Set(this.columns.unknown);
    this.#lookalikes = { account: new Lookalikes(reading.accounts), team: new Lookalikes() };
  }

  #add(row: Row): void {
    for (const message of row.fault ? [`the row ${row.fault}`] : [...this.#unreadValues(row), ...this.#read(row)])
      this.problems.push({ line: row.line, message });
  }

  /** Names each unknown column once, at its first value. */
  #unreadValues({ cells }: Row): string[] {
    const filled = [...this.#unknown].filter(({ index }) => !isEmpty(cells[index] ?? ""));
    for (const column of filled) this.#unknown.delete(column);
    return filled.map(
      ({ label }) =>
        `${quoted(label)} has a value that could restrict a key, and the import cannot apply it. If the keys may work without it, add --ignore-column ${JSON.stringify(label)}`,
    );
  }

  /** Returns what is wrong with the row. */
  #read({ line, cells }: Row): string[] {
    const faults: string[] = [];
    const values: Values = {};
    const states: CellValue[] = [];
    for (const { field, index, label } of this.columns.read) {
      const text = cells[index] ?? "";
      const isState = STATE_FIELDS.includes(field);
      try {
        if (isState) states.push(this.cells.read(field, text));
        else values[field] = this.cells.read(field, text);
      } catch (error) {
        if (!isCellFault(error)) throw error;
        const isHidden = field === "key" || field === "sha256" || text.length > MAX_SHOWN || text === "";
        faults.push(`the ${isState ? `${label} cell` : field} ${isHidden ? "" : `${quoted(text)} `}${error.message}`);
      }
    }
    if (faults.length > 0) return faults;
    const { account, key, sha256: given, id, name, team, expiry, scopes } = values as Partial<KeyRow & { key: string }>;
    const sha256 = key === undefined ? given : hash("sha256", key);
    if (account === undefined) return ["the account is empty"];
    if (sha256 === undefined) return ["there is neither a key nor a sha256"];
    if (sha256 !== (given ?? sha256)) return ["the sha256 is not the hash of the key"];
    if (key !== undefined && [account, id, name, team, ...(scopes ?? [])].includes(key))
      return ["the key is also the account, id, name, team or a scope, which are stored and logged as they are"];
    const state = (["revoked", "disabled"] as const).find((each) => states.includes(each)) ?? "active";
    const row: KeyRow = { line, account, sha256, id, name, team, expiry, scopes, state };
    const contradiction = this.#findLookalike(row) ?? this.#addKey(row) ?? this.#merge(account, values, line);
    return contradiction ? [contradiction] : [];
  }

  #findLookalike(row: KeyRow): string | undefined {
    for (const field of ["account", "team"] as const) {
      const found = row[field] && this.#lookalikes[field].add(row[field], row.line);
      if (found) return `the ${field} ${found}`;
    }
    return undefined;
  }

  #addKey(row: KeyRow): string | undefined {
    const known = this.keys.get(row.sha256);
    if (known) {
      const field = KEY_FIELDS.find((each) => JSON.stringify(known[each]) !== JSON.stringify(row[each]));
      return field && `line ${known.line} has the same key with another ${field}`;
    }
    this.keys.set(row.sha256, row);
    if (row.id === undefined) return undefined;
    const name = `${row.account}\n${row.id}`;
    const taken = this.#idLines.get(name);
    if (taken) return `line ${taken} gives the same id to another key of this account`;
    this.#idLines.set(name, row.line);
    return undefined;
  }

  #merge(account: string, values: Values, line: number): string | undefined {
    const settings = this.accounts.get(account) ?? {};
    this.accounts.set(account, settings);
    for (const field of SETTINGS) {
      const [value, known] = [values[field] as string | number | undefined, settings[field]];
      if (value === undefined) continue;
      if (known && known.value !== value)
        return `the account has ${field} ${value} here and ${known.value} on line ${known.line}. Make them agree, or leave one empty`;
      settings[field] ??= { value, line };
    }
    return undefined;
  }
}
