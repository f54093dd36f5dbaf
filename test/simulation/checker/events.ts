/** Rows of events that have yet to be delivered, and of periods that have yet to be closed. */
const WAITING_ROWS = /^(event|attempt|closing)\//;

/** Judges what the receiver of events is sent. Each account's books judge the figures. */
export class Events {
  #verdict;
  #bodies = new Map();
  /** By what an event is about, its id. */
  #ids = new Map();
  #erasures = new Map();

  constructor(verdict) {
    this.#verdict = verdict;
  }

  cleared({ object }) {
    this.#erasures.set(object, (this.#erasures.get(object) ?? 0) + 1);
  }

  delivery(event) {
    const { expect, books } = this.#verdict;
    const { object, id, body } = event;
    const text = JSON.stringify(body);
    const first = this.#bodies.get(id) ?? text;
    this.#bodies.set(id, text);
    expect(text === first, "events: an id always has the same body", () => ({ id, first, text }));

    // A hold that is held again may be billed by estimate a second time.
    if (body.type === "request.estimated") return;
    const { limit, key, end, percent, revision } = body.data;
    const subject = [object, this.#erasures.get(object), body.type, limit, key, end, percent, revision].join();
    const firstId = this.#ids.get(subject) ?? id;
    this.#ids.set(subject, id);
    expect(id === firstId, "events: each alert and each revision has one id", () => ({ subject, firstId, id }));
    books.get(object).deliver?.(event);
  }

  rows({ object, keys, time }) {
    const left = keys.filter((key) => WAITING_ROWS.test(key));
    this.#verdict.expect(left.length === 0, "events: in the end no event has a row", () => left);
    if (object.startsWith("account:")) this.#verdict.books.get(object).checkDelivered(time);
  }
}
