const hex = (value: number, digits: number): string => value.toString(16).padStart(digits, "0");

/** `req_` and a version 7 UUID without its hyphens. It begins with the time, so an id leads to its journal page. */
export function newRequestId(now: number = Date.now()): string {
  const random = crypto.randomUUID();
  return `req_${hex(now, 12)}7${random.slice(15, 18)}${random.slice(19, 23)}${random.slice(24)}`;
}
