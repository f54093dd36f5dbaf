import { PolicyError } from "../policy/problems.ts";
import { type PolicyFormat, parsePolicy } from "../policy/text.ts";
import { type Backend, type PolicyKeeper, succeeded } from "./backend.ts";
import { invalid } from "./error.ts";
import type * as views from "./views.ts";

export function getPolicy({ policy, gateway }: Backend): views.Policy {
  return { version: policy.version, source: gateway?.source ?? "file", policy: policy.document };
}

export async function putPolicy(policies: PolicyKeeper, text: string, format: PolicyFormat): Promise<views.Policy> {
  try {
    const { policy, source } = succeeded(await policies.push(parsePolicy(text, format)));
    return { version: policy.version, source, policy: policy.document };
  } catch (error) {
    throw error instanceof PolicyError ? invalid(error.problems) : error;
  }
}
