import { pointerKeys } from "./values.ts";

/** A longer value is passed over and not kept. An id of 200 characters fits, however it is escaped. */
const MAX_TOKEN_BYTES = 4096;
export const MAX_DEPTH = 200_000;

/** Stands for an object, an array or a very long string: present, but of no use as a value. */
const OPAQUE = Object.freeze({});

/** A place in a document that some pointer leads to or through. */
interface Place {
  key: string;
  /** The children by their case-folded key, so that a duplicate key is found in any letter case. */
  children: Map<string, Place[]>;
  /** The highest child key that is an array index, or -1. */
  lastIndex: number;
  value?: unknown;
  seen?: boolean;
  /** The document had this key twice, or in another letter case. */
  duplicated?: boolean;
}

// What the next byte may be.
const VALUE = 0;
const VALUE_OR_END = 1;
const KEY = 2;
const KEY_OR_END = 3;
const COLON = 4;
const COMMA_OR_END = 5;
const STRING = 6;
const ESCAPE = 7;
const HEX = 8;
const WORD = 9;
const NUMBER = 10;
const FAILED = 11;

const code = (character: string): number => character.charCodeAt(0);
const [QUOTE, BACKSLASH, OPEN_OBJECT, OPEN_ARRAY] = [code('"'), code("\\"), code("{"), code("[")];
const BYTE_ORDER_MARK = "\xEF\xBB\xBF";
const WORDS = new Map(["true", "false", "null"].map((word) => [code(word), word]));
const ESCAPES = new Set([...'"\\/bfnrt'].map(code));
const HEX_DIGITS = new Set([..."0123456789abcdefABCDEF"].map(code));

/** JSON's grammar of numbers: for each part of one, the characters that lead on, and to which part. */
const NUMBER_PARTS: Record<string, number>[] = [
  { "-": 1, "0": 2, "123456789": 3 },
  { "0": 2, "123456789": 3 },
  { ".": 4, eE: 6 },
  { "0123456789": 3, ".": 4, eE: 6 },
  { "0123456789": 5 },
  { "0123456789": 5, eE: 6 },
  { "+-": 7, "0123456789": 8 },
  { "0123456789": 8 },
  { "0123456789": 8 },
];
/** A bit for each part at which a number may end. */
const LAST_NUMBER_PARTS = 0b1_0010_1100;
const NEXT_NUMBER_PART = new Uint8Array(NUMBER_PARTS.length * 256);
for (const [part, steps] of NUMBER_PARTS.entries()) {
  for (const [characters, next] of Object.entries(steps))
    for (const character of characters) NEXT_NUMBER_PART[part * 256 + code(character)] = next;
}

const UTF8 = new TextDecoder("utf-8", { fatal: false, ignoreBOM: true });

const folded = (text: string): string => text.toLowerCase().toUpperCase();

/**
 * Checks JSON as its bytes go by, and keeps the values at some pointers and nothing else. Streaming
 * parsers build each string and key, so one large string would still take its size in memory.
 */
export class JsonScanner {
  /** Strings, objects and arrays so far. */
  parts = 0;
  readonly #root: Place = { key: "", children: new Map(), lastIndex: -1 };
  readonly #paths = new Map<string, Place[]>();
  #state = VALUE;
  #started = false;
  /** The byte that opened each open object or array. */
  #open = new Uint8Array(16);
  #depth = 0;
  /** The open objects and arrays that a pointer leads through, with the index of an array's present item. */
  #levels: { place: Place; index: number }[] = [];
  /** Where the present value goes, if a pointer wants it. */
  #target: Place | undefined = this.#root;
  /** The present key or value, a character for each byte, if it is wanted. */
  #token: string | undefined;
  #inKey = false;
  /** The most bytes that a wanted key can take, however it is escaped. */
  #maxKeyBytes = 0;
  #word = "";
  /**
   * Depends on the state: the letters read of `true`, `false` or `null`, the hex digits that an escape still needs,
   * or the index in `NUMBER_PARTS`.
   */
  #count = 0;

  constructor(pointers: string[]) {
    for (const pointer of pointers) {
      let place = this.#root;
      const path = pointerKeys(pointer).map((key) => {
        const alike = place.children.get(folded(key)) ?? [];
        place.children.set(folded(key), alike);
        if (/^\d+$/.test(key)) place.lastIndex = Math.max(place.lastIndex, Number(key));
        this.#maxKeyBytes = Math.max(this.#maxKeyBytes, folded(key).length * "\\u0000".length);
        place = alike.find((each) => each.key === key) ?? { key, children: new Map(), lastIndex: -1 };
        if (!alike.includes(place)) alike.push(place);
        return place;
      });
      this.#paths.set(pointer, path);
    }
  }

  feed(bytes: Uint8Array, start = 0, end: number = bytes.length): void {
    for (let at = start; at < end && this.#state !== FAILED; ) {
      if (this.#state === STRING) at = this.#readString(bytes, at, end);
      else if (this.#state === NUMBER) at = this.#readNumber(bytes, at, end);
      else this.#state = this.#readByte(bytes[at++] as number);
    }
  }

  /** Whether what was fed is one whole JSON text. */
  end(): boolean {
    if (this.#state === NUMBER) this.#endNumber();
    return this.#state === COMMA_OR_END && this.#depth === 0;
  }

  /** Forgets the document, to read another. */
  reset(): void {
    [this.#state, this.#depth, this.#levels, this.#target] = [VALUE, 0, [], this.#root];
    forget(this.#root);
  }

  get(pointer: string): unknown {
    return (this.#paths.get(pointer)?.at(-1) ?? this.#root).value;
  }

  /** A key along the pointer's path that the document had twice, or in another letter case. */
  rivalledKey(pointer: string): string | undefined {
    return this.#paths.get(pointer)?.find(({ duplicated }) => duplicated)?.key;
  }

  #readByte(byte: number): number {
    const state = this.#state;
    if (state >= ESCAPE) return this.#readWithinToken(byte);
    if (byte === 0x20 || byte === 0x0a || byte === 0x0d || byte === 0x09) return state;
    const opener = this.#depth > 0 ? (this.#open[this.#depth - 1] as number) : undefined;
    // In ASCII, each closing bracket comes two after its opening one.
    const closes = opener !== undefined && byte === opener + 2;
    if (closes && (state === COMMA_OR_END || state === KEY_OR_END || state === VALUE_OR_END)) {
      if (this.#levels.length === this.#depth--) this.#levels.pop();
      return COMMA_OR_END;
    }
    if (state === VALUE || state === VALUE_OR_END) return this.#beginValue(byte, opener);
    if (state === COLON) return byte === code(":") ? VALUE : FAILED;
    if (state === COMMA_OR_END) return byte !== code(",") || !opener ? FAILED : opener === OPEN_ARRAY ? VALUE : KEY;
    if (byte !== QUOTE) return FAILED;
    this.parts++;
    this.#inKey = true;
    this.#token = this.#levels.length === this.#depth ? "" : undefined;
    return STRING;
  }

  #beginValue(byte: number, opener: number | undefined): number {
    const first = !this.#started;
    this.#started = true;
    if (opener === OPEN_ARRAY) {
      const level = this.#levels[this.#depth - 1];
      this.#target =
        level && level.index <= level.place.lastIndex ? enter(level.place, String(level.index++)) : undefined;
    }
    const target = this.#target;
    this.#inKey = false;
    this.#token = target && "";
    if (byte === QUOTE) {
      this.parts++;
      return STRING;
    }
    if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) return this.#beginLevel(byte, target);
    this.#keep(byte);
    this.#count = NEXT_NUMBER_PART[byte] as number;
    if (this.#count > 0) return NUMBER;
    this.#word = first && byte === code(BYTE_ORDER_MARK) ? BYTE_ORDER_MARK : (WORDS.get(byte) ?? "");
    this.#count = 1;
    return this.#word ? WORD : FAILED;
  }

  #beginLevel(opener: number, target: Place | undefined): number {
    this.parts++;
    if (this.#depth === MAX_DEPTH) return FAILED;
    if (this.#depth === this.#open.length) {
      const open = new Uint8Array(this.#depth * 2);
      open.set(this.#open);
      this.#open = open;
    }
    this.#open[this.#depth++] = opener;
    if (target) target.value = OPAQUE;
    if (target?.children.size) this.#levels.push({ place: target, index: 0 });
    return opener === OPEN_OBJECT ? KEY_OR_END : VALUE_OR_END;
  }

  #readWithinToken(byte: number): number {
    this.#keep(byte);
    if (this.#state === ESCAPE) {
      this.#count = 4;
      return byte === code("u") ? HEX : ESCAPES.has(byte) ? STRING : FAILED;
    }
    if (this.#state === HEX) return !HEX_DIGITS.has(byte) ? FAILED : --this.#count > 0 ? HEX : STRING;
    if (byte !== this.#word.charCodeAt(this.#count++)) return FAILED;
    if (this.#count < this.#word.length) return WORD;
    if (this.#token === BYTE_ORDER_MARK) return VALUE;
    if (this.#target) this.#target.value = JSON.parse(this.#token as string);
    return COMMA_OR_END;
  }

  #readString(bytes: Uint8Array, start: number, end: number): number {
    let at = start;
    let byte = 0;
    for (; at < end; at++) {
      byte = bytes[at] as number;
      if (byte === QUOTE || byte === BACKSLASH || byte < 0x20) break;
    }
    this.#keepRange(bytes, start, at);
    if (at === end) return at;
    if (byte === BACKSLASH) this.#keep(byte);
    this.#state = byte === QUOTE ? this.#endString() : byte === BACKSLASH ? ESCAPE : FAILED;
    return at + 1;
  }

  #endString(): number {
    const token = this.#token;
    const text = token === undefined ? undefined : decode(token);
    if (this.#inKey) {
      this.#target = text === undefined ? undefined : enter(this.#levels.at(-1)?.place as Place, text);
      return COLON;
    }
    if (this.#target) this.#target.value = text ?? OPAQUE;
    return COMMA_OR_END;
  }

  #readNumber(bytes: Uint8Array, start: number, end: number): number {
    let at = start;
    for (; at < end; at++) {
      const next = NEXT_NUMBER_PART[this.#count * 256 + (bytes[at] as number)] as number;
      if (next === 0) break;
      this.#count = next;
    }
    this.#keepRange(bytes, start, at);
    if (at < end) this.#endNumber();
    return at;
  }

  #endNumber(): void {
    // A wanted number that is too long to keep makes the document invalid, since there is no telling what an origin
    // would read it as.
    const readable = (LAST_NUMBER_PARTS & (1 << this.#count)) !== 0 && (!this.#target || this.#token !== undefined);
    this.#state = readable ? COMMA_OR_END : FAILED;
    if (this.#target) this.#target.value = Number(this.#token);
  }

  #keep(byte: number): void {
    if (this.#hasRoom(1)) this.#token += String.fromCharCode(byte);
  }

  #keepRange(bytes: Uint8Array, start: number, end: number): void {
    if (!this.#hasRoom(end - start)) return;
    for (let at = start; at < end; at++) this.#token += String.fromCharCode(bytes[at] as number);
  }

  /** Gives up on a token that is too long. */
  #hasRoom(bytes: number): boolean {
    if (this.#token === undefined) return false;
    if (this.#token.length + bytes > (this.#inKey ? this.#maxKeyBytes : MAX_TOKEN_BYTES)) this.#token = undefined;
    return this.#token !== undefined;
  }
}

/** The child at this key, if a pointer wants it. As in `JSON.parse`, the last of two equal keys wins. */
function enter(parent: Place, key: string): Place | undefined {
  let found: Place | undefined;
  for (const child of parent.children.get(folded(key)) ?? []) {
    const duplicated = child.duplicated || child.seen || child.key !== key;
    if (child.key === key) {
      forget(child);
      found = child;
    }
    Object.assign(child, { duplicated, seen: true });
  }
  return found;
}

function forget(place: Place): void {
  place.value = place.seen = place.duplicated = undefined;
  for (const alike of place.children.values()) alike.forEach(forget);
}

/** A string's text, from the bytes between its quotes. */
function decode(token: string): string {
  if (!/[\\\x80-\xff]/.test(token)) return token;
  const bytes = new Uint8Array(token.length);
  for (let at = 0; at < token.length; at++) bytes[at] = token.charCodeAt(at);
  return JSON.parse(`"${UTF8.decode(bytes)}"`) as string;
}
