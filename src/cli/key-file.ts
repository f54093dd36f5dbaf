import { hash } from "node:crypto";
import { quoted, thousandsOf } from "../table/cells.ts";
import { HEAD_LINES, readLines } from "../table/lines.ts";
import { columnName, type Row, Table } from "../table/table.ts";
import { type Field, isCellFault, readCell, SPELLINGS, type Terms } from "./key-columns.ts";

const FIELDS = Object.keys(SPELLINGS) as Field[];
const SETTINGS = ["plan", "billing day", "credits used", "region"] as const;
/** What a database writes for no value. */
const NULL = /^(|NULL|\\N)$/;
/** A longer value may be a key in the wrong column, so no message shows it. */
const MAX_SHOWN = 15;
/** Reading stops after this many problems, since the file is then wrong throughout. */
const MAX_PROBLEMS = 1000;

type Values = Partial<Record<Field, string | number>>;

export interface KeyRow {
  line: number;
  account: string;
  sha256: string;
  id?: string;
  team?: string;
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
  readonly ignoredColumns: string[];
  readonly #columns: [Field, number][];
  readonly #terms: Terms;
  readonly #idLines = new Map<string, number>();

  static async read(path: string, terms: Terms): Promise<KeyFile> {
    let table: Table | undefined;
    let file: KeyFile | undefined;
    for await (const lines of readLines(path)) {
      table ??= Table.find(lines, headerScore);
      if (!table) break;
      file ??= new KeyFile(table, terms);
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

  private constructor(table: Table, { plans, thousands }: Terms) {
    this.#terms = { plans, thousands: thousandsOf(table.separator, thousands) };
    this.#columns = FIELDS.flatMap((field): [Field, number][] => {
      const index = table.column(SPELLINGS[field]);
      return index === undefined ? [] : [[field, index]];
    });
    this.ignoredColumns = table.header.cells.filter(
      (name, at) => name && !this.#columns.some(([, used]) => used === at),
    );
  }

  #add(row: Row): void {
    for (const message of row.fault ? [`the row ${row.fault}`] : this.#read(row))
      this.problems.push({ line: row.line, message });
  }

  /** Returns what is wrong with the row. */
  #read({ line, cells }: Row): string[] {
    const faults: string[] = [];
    const values: Values = {};
    for (const [field, index] of this.#columns) {
      const text = cells[index] ?? "";
      try {
        if (!NULL.test(text)) values[field] = readCell(field, text, this.#terms);
      } catch (error) {
        if (!isCellFault(error)) throw error;
        const secret = field === "key" || field === "sha256" || text.length > MAX_SHOWN;
        faults.push(`the ${field} ${secret ? "" : `${quoted(text)} `}${error.message}`);
      }
    }
    if (faults.length > 0) return faults;
    const { account, key, sha256: given, id, team } = values as Partial<Record<Field, string>>;
    const sha256 = key === undefined ? given : hash("sha256", key);
    if (account === undefined) return ["the account is empty"];
    if (sha256 === undefined) return ["there is neither a key nor a sha256"];
    if (sha256 !== (given ?? sha256)) return ["the sha256 is not the hash of the key"];
    if (key !== undefined && [account, id, team].includes(key))
      return ["the key is also the account, id or team, which are stored and logged as they are"];
    const contradiction = this.#addKey({ line, account, sha256, id, team }) ?? this.#merge(account, values, line);
    return contradiction ? [contradiction] : [];
  }

  #addKey(row: KeyRow): string | undefined {
    const known = this.keys.get(row.sha256);
    if (known) {
      const field = (["account", "id", "team"] as const).find((each) => known[each] !== row[each]);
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
      const [value, known] = [values[field], settings[field]];
      if (value === undefined) continue;
      if (known && known.value !== value)
        return `the account has ${field} ${value} here and ${known.value} on line ${known.line}. Make them agree, or leave one empty`;
      settings[field] ??= { value, line };
    }
    return undefined;
  }
}

function headerScore(names: string[]): number {
  const found = FIELDS.filter((field) => SPELLINGS[field].some((spelling) => names.includes(columnName(spelling))));
  return found.includes("account") && (found.includes("key") || found.includes("sha256")) ? found.length : 0;
}
