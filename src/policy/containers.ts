import * as v from "valibot";

// Valibot's own containers take a list for a table, stop at the first unknown key, drop keys such as `prototype`, and
// mix the issues of a union's alternatives. These keep its types and descriptions, and do the reading themselves.

type Message = v.ErrorMessage<v.GenericIssue>;
type Result = v.OutputDataset<unknown, v.GenericIssue>;
type Table = Record<string, unknown>;
type Run = (schema: v.GenericSchema, value: unknown) => Result;
type Field = [key: string, result: Result];

export const isTable = (input: unknown): input is Table =>
  typeof input === "object" && input !== null && !Array.isArray(input);

function readBy<Schema extends v.GenericSchema>(schema: Schema, read: (input: unknown, run: Run) => Result): Schema {
  const run: v.GenericSchema["~run"] = (dataset, config) =>
    read(dataset.value, (part, value) => part["~run"]({ value }, config));
  return { ...schema, "~run": run };
}

/** What Valibot's types and its JSON Schema converter see of a container, without Valibot's code for reading it. */
export function outline<Schema extends v.GenericSchema>(parts: Pick<Schema, "type"> & Partial<Schema>): Schema {
  return { kind: "schema", async: false, ...parts } as Schema;
}

const refusing = (message: Message): v.GenericSchema => v.custom(() => false, message);

/** Refuses outright what fails `test`, without a look at its parts. */
export function guarded<Schema extends v.GenericSchema>(
  schema: Schema,
  test: (input: unknown) => boolean,
  message: Message,
): Schema {
  return readBy(schema, (input, run) => run(test(input) ? schema : refusing(message), input));
}

function joined(input: Table, fields: Field[]): Result {
  const issues = fields.flatMap(([key, { issues = [] }]) =>
    issues.map((issue) => ({
      ...issue,
      path: [{ type: "object", origin: "value", input, key, value: input[key] }, ...(issue.path ?? [])],
    })),
  );
  const present = fields.filter(([key, { value }]) => value !== undefined || key in input);
  return {
    typed: fields.every(([, { typed }]) => typed),
    value: Object.fromEntries(present.map(([key, { value }]) => [key, value])),
    issues: issues.length > 0 ? issues : undefined,
  } as Result;
}

/** Reads a table's entries, and each of its other keys with `rest`. */
export function withEntries<Schema extends v.GenericSchema & { entries: v.ObjectEntries }>(
  schema: Schema,
  rest: v.GenericSchema,
  message: Message,
): Schema {
  return readBy(schema, (input, run) => {
    if (!isTable(input)) return run(refusing(message), input);
    const others = Object.keys(input).filter((key) => !Object.hasOwn(schema.entries, key));
    return joined(input, [
      ...Object.entries(schema.entries).map(([key, entry]): Field => [key, run(entry, input[key])]),
      ...others.map((key): Field => [key, run(rest, input[key])]),
    ]);
  });
}

/** A Map or a Date would be read as a table with nothing in it. */
export const isPlain = (input: unknown): input is Table => Object.prototype.toString.call(input) === "[object Object]";

export function record<Item extends v.GenericSchema>(name: v.GenericSchema<string>, item: Item, message: Message) {
  const schema = outline<v.RecordSchema<typeof name, Item, undefined>>({ type: "record", key: name, value: item });
  return readBy(schema, (input, run) => {
    if (!isPlain(input)) return run(refusing(message), input);
    const keys = Object.keys(input).filter((key) => key !== "__proto__");
    const fields = keys.map((key): Field => {
      const { issues } = run(name, key);
      return [key, issues ? { typed: false, value: undefined, issues } : run(item, input[key])];
    });
    return joined(input, fields);
  });
}

type Typed = v.VariantOptions<"type">;

/** Reads a table by the alternative that its `type` names. */
export function byType<const Options extends Typed>(options: Options, message: (issue: { input?: unknown }) => string) {
  const schema = outline<v.VariantSchema<"type", Options, undefined>>({ type: "variant", key: "type", options });
  return readBy(schema, (input, run) => {
    if (!isTable(input)) return run(refusing(message({})), input);
    const chosen = options.find((option) => "entries" in option && !run(option.entries.type, input.type).issues);
    return chosen ? run(chosen, input) : joined(input, [["type", run(refusing(message), input.type)]]);
  });
}

const isSpecific = ({ path, type }: v.GenericIssue): boolean => path !== undefined || type.endsWith("check");

/** A union that reports the alternative that the input came closest to, or `message` if it is close to none. */
export function either<const Options extends v.GenericSchema[]>(options: Options, message: Message) {
  return readBy(outline<v.UnionSchema<Options, undefined>>({ type: "union", options }), (input, run) => {
    const results: Result[] = [];
    for (const option of options) {
      const result = run(option, input);
      if (!result.issues) return result;
      results.push(result);
    }
    const typed = results.filter((result) => result.typed);
    if (typed.length === 1) return typed[0] as Result;
    const count = ({ issues }: Result): number => issues?.length ?? 0;
    const [closest] = results.filter(({ issues }) => issues?.some(isSpecific)).sort((a, b) => count(a) - count(b));
    return closest ? ({ ...closest, typed: false } as Result) : run(refusing(message), input);
  });
}
