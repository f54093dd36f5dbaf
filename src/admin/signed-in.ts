import type { AskDirectory } from "../objects/directory/commands.ts";
import { askDirectory, type Backend } from "./backend.ts";
import { parse } from "./error.ts";
import * as inputs from "./inputs.ts";
import { Operator, ROOT } from "./operator.ts";
import type { SessionName } from "./sessions.ts";

/** The holder of a session that `ADMIN_TOKEN` began. A named token's is that token's hash. */
export const ROOT_HOLDER = "operator";

/** The operator of an open session. Undefined if the token that began it has been revoked. */
export async function operatorOf(directory: AskDirectory, { holder }: SessionName): Promise<Operator | undefined> {
  if (holder === ROOT_HOLDER) return new Operator(ROOT, "admin", directory);
  const { token } = await askDirectory(directory, { op: "token", sha256: holder });
  return token && new Operator(token.name, token.role, directory);
}

/** Notes that the session has sent the form with this id, and tells whether it had before. */
export async function isRepeatedForm(backend: Backend, { expiresAt }: SessionName, form?: string): Promise<boolean> {
  return (await backend.askDirectory({ op: "noteForm", id: parse(inputs.id, form, "form"), expiresAt })).isRepeat;
}
