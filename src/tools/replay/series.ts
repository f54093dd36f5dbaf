type Numbers = Uint32Array | Float64Array;

/** A growing typed array with a number for each request. An object for each request would take too much memory. */
export class Series<Values extends Numbers> {
  readonly #make: new (
    length: number,
  ) => Values;
  #values: Values;
  #length = 0;

  constructor(make: new (length: number) => Values) {
    this.#make = make;
    this.#values = new make(1024);
  }

  push(value: number): void {
    if (this.#length === this.#values.length) {
      const larger = new this.#make(this.#length * 2);
      larger.set(this.#values);
      this.#values = larger;
    }
    this.#values[this.#length++] = value;
  }

  at(request: number): number {
    return this.#values[request] as number;
  }

  get length(): number {
    return this.#length;
  }
}

/** A name for each request, kept as a number. Numbers start at 0, in order of appearance. */
export class Names extends Series<Uint32Array> {
  readonly names: string[] = [];
  readonly #numbers = new Map<string, number>();

  constructor() {
    super(Uint32Array);
  }

  add(name: string): void {
    let number = this.#numbers.get(name);
    if (number === undefined) {
      // The name is copied, because a substring keeps its whole chunk of the file in memory.
      const copy = Buffer.from(name).toString();
      number = this.names.push(copy) - 1;
      this.#numbers.set(copy, number);
    }
    this.push(number);
  }

  nameAt(request: number): string {
    return this.names[this.at(request)] as string;
  }
}

/** Yields each group's requests, in their original order. `groupOf` must return a number below `count`. */
export function* groups(
  requests: Uint32Array,
  count: number,
  groupOf: (request: number) => number,
): Generator<Uint32Array> {
  const ends = new Uint32Array(count + 1);
  for (const request of requests) (ends[groupOf(request) + 1] as number)++;
  for (let group = 1; group <= count; group++) (ends[group] as number) += ends[group - 1] as number;
  const sorted = new Uint32Array(requests.length);
  for (const request of requests) sorted[(ends[groupOf(request)] as number)++] = request;
  for (let group = 0, start = 0; group < count; start = ends[group++] as number)
    if (start < (ends[group] as number)) yield sorted.subarray(start, ends[group]);
}
