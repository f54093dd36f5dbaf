import { isIP } from "node:net";

/** Matches the usual words before an access log's time: the client or its list of forwarders, a dash and the user. */
const USUAL = /(?<!\S)(\d{1,3}(?:\.\d{1,3}){3})(?:, [\d.]{7,15}){0,9} - \S+ $/;
/** Matches a part of every address, and few other words. It is much quicker than reading the address. */
const ADDRESS_PART = /\.\d{1,3}\.\d|::|(?::[\da-f]{1,4}){7}/i;
/** Matches a word. A list with commas, or text in quotes or parentheses, is one word. */
const WORD = /"[^"]*"|\([^()]*\)|[^\s,]+(?:,\s*[^\s,]+)*/g;
const FORWARDERS = /^["(]|,/;
const WITH_PORT = /^\[(.*)\](?::\d+)?$|^([\d.]+):\d+$/;
const HOST_NAME = /^(?:_|[\w.-]*[a-z][\w.-]*)(?::\d+)?$/i;
/** In the common format, only the identity and the user stand between the client and the time. */
const CLIENT_FROM_END = -3;

/** A place with more different addresses than this is the client's, since a server has few. */
const MAX_HOST_ADDRESSES = 2;

const NOT_ADDRESS = "The client is not an IP address, and is taken as an account's name";
const SEVERAL =
  "Several addresses stand before the time, and the one taken for the client may be a host's or a proxy's";
const MISPLACED = "The only address is not in the client's usual place, and may be a host's";

/** The address in a word, without its port. In a list of forwarders it is the first, which is the client's. */
export function addressIn(word: string): string | undefined {
  for (const part of word.split(/[\s,"()]+/)) {
    const address = part.replace(WITH_PORT, "$1$2");
    if (isIP(address)) return address;
  }
  return undefined;
}

interface Place {
  index: number;
  word: string;
  address: string;
}

/**
 * Finds the client among the words before an access log's time. A virtual host may be an address too, so the log's
 * first lines show in which places host names stand.
 */
export class ClientFinder {
  /** By `placeName`: how many more lines had a host's name there than their only address. */
  readonly #hostVotes = new Map<string, number>();
  /** The places in which a list of forwarders was seen. A list of one has no comma to show what it is. */
  readonly #listPlaces = new Set<string>();
  /** By `placeName`: the addresses that stood there as their line's only one. */
  readonly #seen = new Map<string, Set<string>>();

  constructor(sample: string[]) {
    for (const before of sample) {
      const { words, places } = split(before);
      for (const { word, index } of places) if (FORWARDERS.test(word)) this.#listPlaces.add(placeName(words, index));
      const [only, other] = places;
      if (!only || other) continue;
      const name = placeName(words, only.index);
      this.#seen.set(name, (this.#seen.get(name) ?? new Set<string>()).add(only.address));
      words.forEach((word, index) => {
        const vote = index === only.index ? -1 : Number(HOST_NAME.test(word));
        this.#hostVotes.set(placeName(words, index), this.#votes(words, index) + vote);
      });
    }
  }

  find(before: string): { client: string; doubt?: string } {
    const plain = USUAL.exec(before);
    if (plain && !ADDRESS_PART.test(before.slice(0, plain.index))) return { client: plain[1] as string };
    const { words, places: all } = split(before);
    const usual = words.length + CLIENT_FROM_END;
    const forwarders = all.find(
      ({ word, index }) => FORWARDERS.test(word) || this.#listPlaces.has(placeName(words, index)),
    );
    if (forwarders) return { client: forwarders.address };
    // Apache's `vhost_combined` starts with the host and its port.
    const isHost = ({ index, word }: Place): boolean =>
      this.#votes(words, index) > 0 || (index < usual && /:\d+$/.test(word) && !isIP(word));
    const places = all.filter((place) => !isHost(place));
    const chosen = places.find(({ index }) => index === usual) ?? places[0];
    if (!chosen) {
      const name = (words[usual] ?? before.trim()).replace(/^"(.*)"$/, "$1");
      return { client: name, doubt: isIP(name) ? MISPLACED : NOT_ADDRESS };
    }
    const { address: client, index } = chosen;
    if (places.some(({ address }) => address !== client)) return { client, doubt: SEVERAL };
    return { client, doubt: index < usual && this.#mayBeHost(words, index) ? MISPLACED : undefined };
  }

  /** An address before the usual place may be a host's, unless a user's name with spaces has moved it. */
  #mayBeHost(words: string[], index: number): boolean {
    if ((this.#seen.get(placeName(words, index))?.size ?? 0) > MAX_HOST_ADDRESSES) return false;
    return words[index + 1] !== "-" || words[index + 2] === "-";
  }

  #votes(words: string[], index: number): number {
    return this.#hostVotes.get(placeName(words, index)) ?? 0;
  }
}

/** Lines with another number of words may be in another format, so their places count apart. */
const placeName = (words: string[], index: number): string => `${index} of ${words.length}`;

function split(before: string): { words: string[]; places: Place[] } {
  const words = before.match(WORD) ?? [];
  const places: Place[] = [];
  words.forEach((word, index) => {
    const address = ADDRESS_PART.test(word) && (isIP(word) ? word : addressIn(word));
    if (address) places.push({ index, word, address });
  });
  return { words, places };
}
