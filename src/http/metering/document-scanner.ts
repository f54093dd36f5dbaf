import { code, type JsonScanner } from "./json-scanner.ts";

/** With the bytes of a byte order mark, behind which an array would be taken for one document. */
const WHITESPACE = [..." \t\r\n\xEF\xBB\xBF"].map(code);
const ARRAY_SYNTAX = [..."[,]"].map(code);
const LF = code("\n");

/** Finds the JSON documents in a body as its bytes go by: a single one, JSON lines, or the elements of an array. */
export class DocumentScanner {
  readonly #json: JsonScanner;
  readonly #onDocument: () => void;
  readonly #between: number[];
  #state: "between" | "document" | "broken-line" = "between";
  #sawBrokenLine = false;

  /** `onDocument` reads from `json`. Without `splitsArrays`, an array is one document. */
  constructor(json: JsonScanner, splitsArrays: boolean, onDocument: () => void) {
    this.#json = json;
    this.#onDocument = onDocument;
    this.#between = splitsArrays ? [...WHITESPACE, ...ARRAY_SYNTAX] : WHITESPACE;
  }

  /** Whether all that was fed has been whole documents. */
  get isSound(): boolean {
    return this.#state === "between" && !this.#sawBrokenLine;
  }

  feed(bytes: Uint8Array): void {
    for (let at = 0; at < bytes.length; ) {
      if (this.#state === "document") {
        at = this.#json.feed(bytes, at, bytes.length, true);
        if (this.#json.failed) {
          // The byte that broke the document may itself have ended the line.
          [this.#state, this.#sawBrokenLine] = [bytes[at - 1] === LF ? "between" : "broken-line", true];
          this.#json.reset();
        } else if (this.#json.isWhole) this.end();
      } else if (this.#state === "broken-line") {
        const lineEnd = bytes.indexOf(LF, at);
        if (lineEnd < 0) return;
        [at, this.#state] = [lineEnd + 1, "between"];
      } else if (this.#between.includes(bytes[at] as number)) at++;
      else this.#state = "document";
    }
  }

  end(): void {
    if (this.#state !== "document" || !this.#json.end()) return;
    this.#onDocument();
    this.#json.reset();
    this.#state = "between";
  }
}
