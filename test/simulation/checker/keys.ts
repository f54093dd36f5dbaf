/** When each secret of an account's keys stops working, by its object's clock. */
export class Keys {
  #keys = new Map();

  has(id) {
    return this.#keys.has(id);
  }

  add({ id, sha256 }) {
    if (!this.has(id)) this.#keys.set(id, { secret: sha256, graceEnds: new Map(), expiresAt: Infinity });
  }

  change({ id, expiresAt, revoked, rotate }, now) {
    const key = this.#keys.get(id);
    if (expiresAt !== undefined) key.expiresAt = expiresAt ?? Infinity;
    key.revoked ||= revoked;
    if (!rotate || rotate.sha256 === key.secret) return;
    key.graceEnds.set(key.secret, key.graceEnds.get(key.secret) ?? Infinity);
    for (const [secret, end] of key.graceEnds) key.graceEnds.set(secret, Math.min(end, now + rotate.graceMs));
    key.secret = rotate.sha256;
  }

  /** With no `sha256`, whether the key itself works. */
  works({ key: id, sha256 }, now) {
    const key = this.#keys.get(id);
    if (!key || key.revoked || key.expiresAt <= now) return false;
    return sha256 === undefined || sha256 === key.secret || now < key.graceEnds.get(sha256);
  }
}
