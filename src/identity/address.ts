import ipaddr from "ipaddr.js";

/** An address as limits count it: IPv4 whole, IPv6 by its /64. Undefined if the text is no address. */
export function addressGroup(text: string): string | undefined {
  if (!ipaddr.IPv4.isValidFourPartDecimal(text) && !ipaddr.IPv6.isValid(text)) return undefined;
  const address = ipaddr.process(text);
  if (!(address instanceof ipaddr.IPv6)) return address.toString();
  return `${new ipaddr.IPv6([...address.parts.slice(0, 4), 0, 0, 0, 0])}/64`;
}

/** The group of all requests that have no readable address. */
export const NO_ADDRESS = "unknown";

export function addressOf(request: Request): string {
  return addressGroup(request.headers.get("cf-connecting-ip") ?? "") ?? NO_ADDRESS;
}
