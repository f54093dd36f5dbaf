import ipaddr from "ipaddr.js";

type Address = ipaddr.IPv4 | ipaddr.IPv6;
export type AddressRange = [Address, number];

/** The group of all requests that have no readable address. */
export const NO_ADDRESS = "unknown";

/** Cloudflare gives this one address to the Workers of every other zone. */
const OTHER_WORKERS = "2a06:98c0:3600::103";
const WORKER_GROUP = /^worker:[a-z\d.-]{1,253}$/;
/** Where Cloudflare's Pseudo IPv4 setting puts the stand-ins for IPv6 addresses. */
const PSEUDO_IPV4 = /^2(4\d|5[0-5])\./;

function parse(text: string): Address | undefined {
  return ipaddr.IPv4.isValidFourPartDecimal(text) || ipaddr.IPv6.isValid(text) ? ipaddr.process(text) : undefined;
}

/** One address, or a range such as `198.51.100.0/24`. Undefined if the text is neither. */
export function parseRange(text: string): AddressRange | undefined {
  const [, written = "", bits] = /^([^/]+)(?:\/(\d{1,3}))?$/.exec(text) ?? [];
  const address = parse(written);
  const allBits = address?.kind() === "ipv4" ? 32 : 128;
  return address && Number(bits ?? 0) <= allBits ? [address, Number(bits ?? allBits)] : undefined;
}

function isIn(ranges: AddressRange[], address: Address | undefined): boolean {
  return ranges.some((range) => address?.kind() === range[0].kind() && address.match(range));
}

function groupOf(address: Address): string {
  if (!(address instanceof ipaddr.IPv6)) return address.toString();
  return `${new ipaddr.IPv6([...address.parts.slice(0, 4), 0, 0, 0, 0])}/64`;
}

/** An address as limits count it: IPv4 whole, IPv6 by its /64, and another zone's Workers by that zone. */
export function addressGroup(text: string): string | undefined {
  if (WORKER_GROUP.test(text)) return text;
  const address = parse(text);
  return address && groupOf(address);
}

/** The /48 around an IPv6 group, since one site may hold all of its 65,536 groups. Any other group stands alone. */
export function networkOf(group: string): string {
  return group.endsWith("/64") ? ipaddr.IPv6.parseCIDR(group)[0].parts.slice(0, 3).join() : group;
}

/** The address that connected to Cloudflare. */
function peerOf({ headers }: Request): string {
  const peer = headers.get("cf-connecting-ip") ?? "";
  return (PSEUDO_IPV4.test(peer) && headers.get("cf-connecting-ipv6")) || peer;
}

export function isFromProxy(request: Request, trustedProxies: AddressRange[]): boolean {
  return trustedProxies.length > 0 && isIn(trustedProxies, parse(peerOf(request)));
}

/** The group of the client's address. Behind trusted proxies, the client is the last hop that is not one of them. */
export function addressOf(request: Request, trustedProxies: AddressRange[]): string {
  const peer = peerOf(request);
  let client = parse(peer);
  const hops = isIn(trustedProxies, client) ? (request.headers.get("x-forwarded-for")?.split(",") ?? []) : [];
  for (const hop of hops.reverse()) {
    // Some balancers add the client's port.
    const address = parse(hop.trim().replace(/^\[(.*)\](?::\d+)?$|^([\d.]+):\d+$/, "$1$2"));
    // Stop at a hop that is no address: the client may have forged everything to its left.
    if (!address) break;
    client = address;
    if (!isIn(trustedProxies, address)) return groupOf(address);
  }
  const zone =
    peer === OTHER_WORKERS && addressGroup(`worker:${request.headers.get("cf-worker")?.toLowerCase() ?? ""}`);
  return zone || (client ? groupOf(client) : NO_ADDRESS);
}
