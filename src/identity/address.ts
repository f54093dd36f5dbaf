/** IPv4 has four parts of 8 bits, and IPv6 has eight of 16. */
type Address = number[];
export type AddressRange = [Address, number];

/** The group of all requests that have no readable address. */
export const NO_ADDRESS = "unknown";

/** Cloudflare gives this one address to the Workers of every other zone. */
const OTHER_WORKERS = "2a06:98c0:3600::103";
const WORKER_GROUP = /^worker:[a-z\d.-]{1,253}$/;
/** Where Cloudflare's Pseudo IPv4 setting puts the stand-ins for IPv6 addresses. */
const PSEUDO_IPV4 = /^2(4\d|5[0-5])\./;

const IPV4 = /^((25[0-5]|(2[0-4]|1\d|[1-9]?)\d)(\.(?!$)|$)){4}$/;
/** The characters of an IPv6 address, and its zone. */
const IPV6 = /^([\da-f:.]+)(?:%[\da-z]+)?$/i;

/** The URL parser checks an IPv6 address, and gives it in its shortest form, in hexadecimal. */
const shortIpv6 = (text: string): string | undefined => URL.parse(`http://[${text}]`)?.hostname.slice(1, -1);

/** An IPv4 address that is written inside an IPv6 one is read as IPv4. */
function parse(text: string): Address | undefined {
  if (IPV4.test(text)) return text.split(".").map(Number);
  const short = shortIpv6(IPV6.exec(text)?.[1]?.replace(/^::(?=\d+\.)/, "::ffff:") ?? "");
  if (!short) return undefined;
  const [head = [], tail = []] = short.split("::").map((half) => half.match(/\w+/g) ?? []);
  const parts = [...head, ...Array(8 - head.length - tail.length).fill("0"), ...tail].map((part) =>
    Number.parseInt(part, 16),
  );
  return /^::ffff:\w+:\w+$/.test(short) ? parts.slice(6).flatMap((part) => [part >> 8, part & 255]) : parts;
}

/** One address, or a range such as `198.51.100.0/24`. Undefined if the text is neither. */
export function parseRange(text: string): AddressRange | undefined {
  const [, written = "", bits] = /^([^/]+)(?:\/(\d{1,3}))?$/.exec(text) ?? [];
  const address = parse(written);
  const allBits = address?.length === 4 ? 32 : 128;
  return address && Number(bits ?? 0) <= allBits ? [address, Number(bits ?? allBits)] : undefined;
}

function isIn(ranges: AddressRange[], address: Address | undefined): boolean {
  const width = address?.length === 4 ? 8 : 16;
  return ranges.some(
    ([base, bits]) =>
      address?.length === base.length &&
      address.every((part, index) => {
        const freeBits = Math.min(width, Math.max(0, width * (index + 1) - bits));
        return part >> freeBits === (base[index] as number) >> freeBits;
      }),
  );
}

function groupOf(address: Address): string {
  if (address.length === 4) return address.join(".");
  const network = address.slice(0, 4).map((part) => part.toString(16));
  return `${shortIpv6(`${network.join(":")}::`)}/64`;
}

/** An address as limits count it: IPv4 whole, IPv6 by its /64, and another zone's Workers by that zone. */
export function addressGroup(text: string): string | undefined {
  if (WORKER_GROUP.test(text)) return text;
  const address = parse(text);
  return address && groupOf(address);
}

/** The /48 around an IPv6 group, since one site may hold all of its 65,536 groups. Any other group stands alone. */
export function networkOf(group: string): string {
  return group.endsWith("/64") ? (parse(group.slice(0, -3)) as Address).slice(0, 3).join() : group;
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
