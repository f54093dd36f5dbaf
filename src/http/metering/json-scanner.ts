import { keyHash, nextHash, type StringSize, type StringSizes } from "./string-sizes.ts";
import { pointerKeys } from "./values.ts";

/** A longer value is passed over and not kept. An id of 200 characters fits, however it is escaped. */
const MAX_TOKEN_BYTES = 4096;
export const MAX_DEPTH = 200_000;
/** For a longer value, its watcher is given undefined. */
const MAX_WATCHED_BYTES = 65_536;
/** Strings that are nested deeper than this are not measured. */
const MEASURED_DEPTH = 32;

/** Stands for an object, an array or a very long string: present, but of no use as a value. */
const OPAQUE = Object.freeze({});

type See = (pointer: string, value: unknown) => void;

/** A place in a document that some pointer leads to or through. */
interface Place {
  key: string;
  /** The children by their case-folded key, so that a duplicate key is found in any letter case. */
  children: Map<string, Place[]>;
  /** The same by their keys as the pointers spell them, which saves folding the usual key. */
  spelt: Map<string, Place[]>;
  /** The highest child key that is an array index, or -1. */
  lastIndex: number;
  /** The hashes of the children's keys, by which most other keys are passed over unread. */
  hashes: Set<number>;
  /** The pointer that ends here, if one does. */
  pointer?: string;
  value?: unknown;
  /** The place of every element of an array here, and who is given this place's values. */
  each?: Place;
  take?: (value: unknown) => void;
  isWhole?: boolean;
  /** Where the value begins and with which byte, and for an object with children here, how many keys it has. */
  offset: number;
  firstByte: number;
  members: number;
  seen?: boolean;
  /** The document had this key twice, or in another letter case. */
  duplicated?: boolean;
}

/** For an object or an array, `text` has a character for each byte so far. */
type Watched = { place: Place; depth: number; text?: string };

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

export const code = (character: string): number => character.charCodeAt(0);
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
  /** How many bytes of the present document have been read. */
  position = 0;
  readonly #root: Place = newPlace("");
  /** The places that the present document has reached. */
  readonly #reached = new Set<Place>();
  readonly #strings: StringSizes | undefined;
  readonly #see: See | undefined;
  /** By depth: the hash of the present key, and of the key that its object stands under. */
  readonly #keys = new Int32Array(MEASURED_DEPTH + 1);
  readonly #parents = new Int32Array(MEASURED_DEPTH + 1);
  #hash = 0;
  /** The sum that the present string adds to, and whether it has been counted there. */
  #size: StringSize | undefined;
  #isCounted = false;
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
  /** The value that is being read for its watcher. */
  #watched: Watched | undefined;
  #inKey = false;
  /** The most bytes that a wanted key can take, however it is escaped. */
  #maxKeyBytes = 0;
  #word = "";
  /**
   * Depends on the state: the letters read of `true`, `false` or `null`, the hex digits that an escape still needs,
   * or the index in `NUMBER_PARTS`.
   */
  #count = 0;

  /**
   * With `see`, the scanner searches: pointers pass over arrays, keys match in any letter case and however often they
   * come, and `see` is given the objects and strings that are there.
   */
  constructor(pointers: string[], strings?: StringSizes, see?: See) {
    this.#see = see;
    this.#strings = strings;
    for (const pointer of pointers) this.#add(pointer).pointer = pointer;
  }

  /**
   * Gives `take` each value at this pointer, in which `*` stands for every element of an array. An object or an array
   * is opaque, unless it is wanted `whole`.
   */
  watch(pointer: string, take: Place["take"], isWhole?: boolean): void {
    Object.assign(this.#add(pointer, true), { take, isWhole });
  }

  #add(pointer: string, hasWildcards?: boolean): Place {
    let place = this.#root;
    const path = pointerKeys(pointer).map((key) => {
      const parent = place;
      const alike = place.children.get(folded(key)) ?? [];
      place.children.set(folded(key), alike);
      place.spelt.set(key, alike);
      place.hashes.add(keyHash(folded(key)));
      if (/^\d+$/.test(key)) place.lastIndex = Math.max(place.lastIndex, Number(key));
      this.#maxKeyBytes = Math.max(this.#maxKeyBytes, folded(key).length * "\\u0000".length);
      place = alike.find((each) => each.key === key) ?? newPlace(key);
      if (!alike.includes(place)) alike.push(place);
      if (hasWildcards && key === "*") parent.each = place;
      return place;
    });
    this.#paths.set(pointer, path);
    return place;
  }

  get failed(): boolean {
    return this.#state === FAILED;
  }

  /** Whether a whole JSON text has been read. A number is not known to be whole until `end`. */
  get isWhole(): boolean {
    return this.#state === COMMA_OR_END && this.#depth === 0;
  }

  get isArray(): boolean {
    return this.#root.firstByte === OPEN_ARRAY;
  }

  /** Gives where it stopped: at `end`, after a byte that is not JSON, or with `stopsWhenWhole`, after the text. */
  feed(bytes: Uint8Array, start = 0, end: number = bytes.length, stopsWhenWhole = false): number {
    const base = this.position - start;
    let at = start;
    while (at < end && this.#state !== FAILED && !(stopsWhenWhole && this.isWhole)) {
      const from = at;
      if (this.#state === STRING) at = this.#inKey ? this.#readKey(bytes, at, end) : this.#readString(bytes, at, end);
      else if (this.#state === NUMBER) at = this.#readNumber(bytes, at, end);
      else {
        this.position = base + at;
        this.#state = this.#readByte(bytes[at++] as number);
      }
      if (this.#watched) this.#keepWatched(this.#watched, bytes, from, at);
    }
    this.position = base + at;
    return at;
  }

  /** Whether what was fed is one whole JSON text. */
  end(): boolean {
    if (this.#state === NUMBER) this.#endNumber();
    return this.isWhole;
  }

  /** Forgets the document, to read another. */
  reset(): void {
    this.#state = VALUE;
    this.#depth = this.#levels.length = this.position = 0;
    this.#target = this.#root;
    this.#watched = undefined;
    for (const place of this.#reached) place.value = place.seen = place.duplicated = undefined;
    this.#reached.clear();
  }

  get(pointer: string): unknown {
    return this.placeOf(pointer).value;
  }

  placeOf(pointer: string): Readonly<Pick<Place, "value" | "offset" | "firstByte" | "members">> {
    return this.#paths.get(pointer)?.at(-1) ?? this.#root;
  }

  /** Visits each pointer at which the document has a value other than null. */
  forEachValue(visit: (pointer: string, value: unknown) => void): void {
    for (const { pointer, value } of this.#reached)
      if (pointer !== undefined && value !== undefined && value !== null) visit(pointer, value);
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
    this.#hash = 0;
    this.#size = undefined;
    const level = this.#levels[this.#depth - 1];
    if (level) level.place.members++;
    this.#token = level && "";
    return STRING;
  }

  #beginValue(byte: number, opener: number | undefined): number {
    const first = !this.#started;
    this.#started = true;
    if (opener === OPEN_ARRAY) {
      const level = this.#levels[this.#depth - 1];
      if (this.#see) this.#target = level && this.#searched(level.place, byte);
      else {
        const isWanted = level && level.index <= level.place.lastIndex;
        this.#target = (isWanted && this.#enter(level.place, String(level.index++))) || level?.place.each;
      }
    }
    // A search has no use for numbers, and must not stop at one that is too long to keep.
    if (this.#see && NEXT_NUMBER_PART[byte]) this.#target = undefined;
    const target = this.#target;
    this.#inKey = false;
    this.#token = target && "";
    if (target) {
      target.offset = this.position;
      target.firstByte = byte;
      target.members = 0;
      this.#reached.add(target);
      if (target.take) this.#beginWatched(target, byte === OPEN_OBJECT || byte === OPEN_ARRAY);
    }
    if (byte === QUOTE) {
      this.parts++;
      const depth = this.#depth;
      this.#size =
        depth > MEASURED_DEPTH
          ? undefined
          : this.#strings?.at(this.#parents[depth] as number, this.#keys[depth] as number);
      this.#isCounted = false;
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

  /** An array's place stands for its elements too, apart from texts where objects are looked for. */
  #searched(place: Place, byte: number): Place | undefined {
    const isWanted = byte !== QUOTE || place.children.size === 0;
    return isWanted && this.#depth < MEASURED_DEPTH ? place : undefined;
  }

  #beginLevel(opener: number, target: Place | undefined): number {
    this.parts++;
    if (this.#depth === MAX_DEPTH) return FAILED;
    if (this.#depth === this.#open.length) {
      const open = new Uint8Array(this.#depth * 2);
      open.set(this.#open);
      this.#open = open;
    }
    const outer = this.#depth++;
    this.#open[outer] = opener;
    if (outer < MEASURED_DEPTH) {
      this.#keys[outer + 1] = this.#keys[outer] as number;
      this.#parents[outer + 1] = (opener === OPEN_OBJECT ? this.#keys : this.#parents)[outer] as number;
    }
    if (target) target.value = OPAQUE;
    if (target?.pointer && opener === OPEN_OBJECT) this.#see?.(target.pointer, OPAQUE);
    if (target && (target.children.size || this.#see)) this.#levels.push({ place: target, index: 0 });
    return opener === OPEN_OBJECT ? KEY_OR_END : VALUE_OR_END;
  }

  #readWithinToken(byte: number): number {
    this.#keep(byte);
    if (this.#state === ESCAPE) {
      this.#count = 4;
      // An escape is one byte of text, or for `\u` mostly two or three.
      this.#measure(byte === code("u") ? 2 : 1);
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
    for (; at < end; at++) {
      const byte = bytes[at] as number;
      if (byte === QUOTE || byte === BACKSLASH || byte < 0x20) break;
    }
    this.#measure(at - start);
    return this.#endRun(bytes, start, at, end);
  }

  #readKey(bytes: Uint8Array, start: number, end: number): number {
    let at = start;
    let hash = this.#hash;
    let allBits = 0;
    for (; at < end; at++) {
      const byte = bytes[at] as number;
      if (byte === QUOTE || byte === BACKSLASH || byte < 0x20) break;
      hash = nextHash(hash, byte);
      allBits |= byte;
    }
    this.#hash = hash;
    const isWholeAscii = this.#token === "" && at < end && bytes[at] === QUOTE && allBits < 0x80;
    if (isWholeAscii && !this.#levels[this.#depth - 1]?.place.hashes.has(hash)) this.#token = undefined;
    return this.#endRun(bytes, start, at, end);
  }

  #measure(bytes: number): void {
    if (!this.#size || bytes === 0) return;
    this.#size.bytes += bytes;
    if (!this.#isCounted) this.#size.count++;
    this.#isCounted = true;
  }

  /** Takes a run of a string's plain bytes, and the byte that ended it, if that is in this chunk. */
  #endRun(bytes: Uint8Array, start: number, at: number, end: number): number {
    this.#keepRange(bytes, start, at);
    if (at === end) return at;
    const byte = bytes[at] as number;
    if (byte === BACKSLASH) this.#keep(byte);
    this.#state = byte === QUOTE ? this.#endString() : byte === BACKSLASH ? ESCAPE : FAILED;
    return at + 1;
  }

  #endString(): number {
    const token = this.#token;
    const text = token === undefined ? undefined : decode(token);
    if (this.#inKey) {
      this.#target = text === undefined ? undefined : this.#enter(this.#levels.at(-1)?.place as Place, text);
      if (this.#depth <= MEASURED_DEPTH) this.#keys[this.#depth] = this.#hash;
      return COLON;
    }
    if (this.#target) this.#target.value = text ?? OPAQUE;
    if (this.#target?.pointer) this.#see?.(this.#target.pointer, text);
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

  #beginWatched(place: Place, isLevel: boolean): void {
    if (isLevel && !place.isWhole) place.take?.(OPAQUE);
    else this.#watched ??= { place, depth: this.#depth, text: isLevel ? "" : undefined };
  }

  #keepWatched(watched: Watched, bytes: Uint8Array, start: number, end: number): void {
    for (let at = start; at < end && watched.text !== undefined && watched.text.length < MAX_WATCHED_BYTES; at++)
      watched.text += String.fromCharCode(bytes[at] as number);
    if (this.#state !== COMMA_OR_END || this.#depth !== watched.depth) return;
    const { place, text } = watched;
    this.#watched = undefined;
    place.take?.(text === undefined ? place.value : text.length < MAX_WATCHED_BYTES ? JSON.parse(text) : undefined);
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

  /** The child at this key, if a pointer wants it. As in `JSON.parse`, the last of two equal keys wins. */
  #enter(parent: Place, key: string): Place | undefined {
    if (this.#see) return parent.children.get(folded(key))?.[0];
    let found: Place | undefined;
    for (const child of parent.spelt.get(key) ?? parent.children.get(folded(key)) ?? []) {
      const duplicated = child.duplicated || child.seen || child.key !== key;
      if (child.key === key) {
        if (child.seen) forget(child);
        found = child;
      }
      child.duplicated = duplicated;
      child.seen = true;
      this.#reached.add(child);
    }
    return found;
  }
}

function newPlace(key: string): Place {
  return {
    key,
    children: new Map(),
    spelt: new Map(),
    lastIndex: -1,
    hashes: new Set(),
    offset: 0,
    firstByte: 0,
    members: 0,
  };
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
