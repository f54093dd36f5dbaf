import { Argument, type Command, Option } from "commander";
import { ENDPOINTS, type Endpoint, parametersOf } from "../../../admin/api/endpoints.ts";
import { jsonSchemaOf } from "../../../policy/json-schema.ts";
import { integer } from "../arguments.ts";
import { remote } from "./action.ts";
import { type AdminClient, path, type Query } from "./admin-client.ts";
import { answerLines } from "./wording.ts";

/** A field of an endpoint's input, which holds text or a whole number. */
interface Field {
  name: string;
  isRequired: boolean;
  type?: string;
  enum?: string[];
  default?: string;
  description?: string;
}

/** The descriptions of the groups that have no hand-written command. */
const GROUPS: Record<string, string> = {
  addresses: "see an address's usage, and unblock it",
  events: "list undelivered events, and send them again",
  sessions: "manage the console's sessions",
};

export function hasSimpleCommand(firstWord: string): boolean {
  return Object.values<Endpoint>(ENDPOINTS).some(({ command }) => command?.split(" ")[0] === firstWord);
}

/** Adds the command of each endpoint that names one. */
export function addSimpleCommands(program: Command): void {
  for (const [operation, endpoint] of Object.entries<Endpoint>(ENDPOINTS)) {
    if (endpoint.command) addCommand(program, operation, endpoint, endpoint.command);
  }
}

function addCommand(program: Command, operation: string, endpoint: Endpoint, usage: string): void {
  const command = usage.replace(/ <.*/, "").split(" ").reduce(subcommand, program);
  command.description(endpoint.summary.replace(/^./, (first) => first.toLowerCase()));
  const names: string[] = usage.match(/(?<=<)[\w-]+/g) ?? [];
  const pathNames = names.slice(0, parametersOf(endpoint).length);
  const fieldNames = names.slice(pathNames.length);
  const fields = fieldsOf(endpoint);

  for (const name of pathNames) command.argument(`<${name}>`);
  for (const name of fieldNames) command.addArgument(argumentOf(fields.find((field) => field.name === name) as Field));
  for (const field of fields) if (!fieldNames.includes(field.name)) command.addOption(optionOf(field));

  remote(command, async (client, options: Query, ...values: string[]) => {
    const valueFor = ({ name }: Field): Query[string] =>
      fieldNames.includes(name) ? values[names.lastIndexOf(name)] : options[camelCase(name)];
    const input = Object.fromEntries(fields.map((field) => [field.name, valueFor(field)]));
    const target = path({ raw: endpoint.path.split(/:\w+/) }, ...values.slice(0, pathNames.length));
    const { answer, data } = await call(client, endpoint, target, fields.length > 0 ? input : undefined);
    return { data, lines: answerLines(operation, answer, input, values) };
  });
}

const camelCase = (name: string): string => name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());

function subcommand(parent: Command, name: string): Command {
  return parent.commands.find((each) => each.name() === name) ?? parent.command(name).description(GROUPS[name] ?? "");
}

/** The fields for paging are left out, since a command reads every page. */
function fieldsOf({ body, query }: Endpoint): Field[] {
  const input = body ?? query;
  if (!input) return [];
  const { properties = {}, required = [] } = jsonSchemaOf(input);
  const paging = "after" in properties ? ["after", "limit"] : [];
  return Object.entries(properties)
    .filter(([name]) => !paging.includes(name))
    .map(([name, schema]) => ({ ...(schema as object), name, isRequired: required.includes(name) }));
}

function argumentOf(field: Field): Argument {
  return typed(new Argument(`<${field.name}>`, field.description), field);
}

function optionOf(field: Field): Option {
  const flag = field.name.replaceAll("_", "-");
  const option = new Option(`--${flag} <${flag}>`, field.description);
  return typed(option, field).default(field.default).makeOptionMandatory(field.isRequired);
}

function typed<Input extends Argument | Option>(input: Input, field: Field): Input {
  if (field.enum) input.choices(field.enum);
  if (field.type === "integer") input.argParser(integer);
  return input;
}

/** A list is read to its end. Under --json it is named after the last plural in its path, as in `{ holds: [] }`. */
async function call(
  client: AdminClient,
  { method, path: pattern, answer: schema }: Endpoint,
  target: string,
  input: Query | undefined,
): Promise<{ answer: object; data: object }> {
  const shape = "entries" in schema ? schema.entries : {};
  if (!("next" in shape)) {
    const answer = await client.submit<object>(method, target, input);
    return { answer, data: answer };
  }
  const field = Object.keys(shape)[0] as string;
  const items: unknown[] = [];
  for await (const page of client.pages(method, target, input)) items.push(...(page[field] as unknown[]));
  return { answer: { [field]: items }, data: { [pattern.match(/\w+s\b/g)?.at(-1) ?? field]: items } };
}
