/**
 * What `work` resolves to, or undefined after `timeoutMs`. The timer also keeps the runtime from
 * taking a request for hung while it waits on a promise that another request will resolve.
 */
export function within<Value>(timeoutMs: number, work: Promise<Value>): Promise<Value | undefined> {
  const late = Promise.withResolvers<undefined>();
  const timer = setTimeout(() => late.resolve(undefined), timeoutMs);
  return Promise.race([work, late.promise]).finally(() => clearTimeout(timer));
}
