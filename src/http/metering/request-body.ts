import { BodyMeter } from "./body.ts";
import { DocumentScanner } from "./document-scanner.ts";
import { JsonScanner } from "./json-scanner.ts";
import type { StringSizes } from "./string-sizes.ts";
import { Unreadable } from "./values.ts";

const MAX_BATCH = 1000;

/** What pricing wants from a request's body. */
export interface BodyNeeds {
  pointers: string[];
  strings?: StringSizes;
  /** Further scanners, which are fed the body too. */
  searches?: JsonScanner[];
  form?: boolean;
  /** Whether an array's elements are read too, each as a request. */
  batch?: boolean;
}

/** A request's body, or one element of a batch. */
export interface JsonDocument {
  bytes: number;
  /** Throws `Unreadable`. */
  json(pointer: string): unknown;
}

/** Reads a request's body for the values that price it. */
export class RequestBody implements JsonDocument {
  readonly meter: BodyMeter;
  readonly scanner: JsonScanner;
  readonly elements: JsonDocument[] = [];
  form: FormData | undefined;

  /** `check` is told how much has been read, after inflating. It throws `Unreadable` to stop the reading. */
  constructor(needs: BodyNeeds, coding: string | undefined, check: (bytes: number, parts: number) => void) {
    const scanner = new JsonScanner(needs.pointers, needs.strings);
    const elements = needs.batch ? this.#elementScanner(needs.pointers) : undefined;
    const scan = (bytes: Uint8Array): void => {
      scanner.feed(bytes);
      check(this.meter.bytes, scanner.parts);
      for (const search of needs.searches ?? []) search.feed(bytes);
      if (scanner.isArray) elements?.feed(bytes);
    };
    this.scanner = scanner;
    this.meter = new BodyMeter(coding, needs.pointers.length > 0 ? scan : undefined);
  }

  get bytes(): number {
    return this.meter.bytes;
  }

  json(pointer: string): unknown {
    if (this.meter.fault) throw this.meter.fault;
    if (this.bytes > 0 && !this.scanner.end()) throw new Unreadable("The body is not valid JSON");
    return soleValue(this.scanner.get(pointer), this.scanner.rivalledKey(pointer));
  }

  #elementScanner(pointers: string[]): DocumentScanner {
    const scanner = new JsonScanner(pointers);
    return new DocumentScanner(scanner, true, () => {
      if (this.elements.length === MAX_BATCH)
        throw new Unreadable(`The batch has more than ${MAX_BATCH} elements`, 413);
      const values = new Map(
        pointers.map((pointer) => [pointer, [scanner.get(pointer), scanner.rivalledKey(pointer)]]),
      );
      const json = (pointer: string): unknown => soleValue(...(values.get(pointer) as [unknown, string | undefined]));
      this.elements.push({ bytes: scanner.position, json });
    });
  }
}

/** Origins differ on which of two like keys wins, so one could act on a value other than the one that was priced. */
function soleValue(value: unknown, rivalledKey: string | undefined): unknown {
  if (rivalledKey === undefined) return value;
  throw new Unreadable(`The body has the key ${rivalledKey} twice, or in another letter case`);
}
