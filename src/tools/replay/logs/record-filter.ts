import { type Cells, finderOf } from "./columns.ts";

const SUBREQUEST = "it is a Worker's own subrequest";
const INTERNAL = "it is a request of Cloudflare's own";
/** The values of Logpush's `ClientRequestSource` that no client sent to the API, by name and by number. */
const SOURCES = new Map([
  ...["edgeWorkerFetch", "edgeWorkerCacheAPI", "edgeWorkerKV", "5", "6", "7"].map(
    (name) => [name, SUBREQUEST] as const,
  ),
  ...["purge", "earlyHintsCache", "inBrowserChallenge", "2", "11", "12"].map((name) => [name, INTERNAL] as const),
]);
const UNMARKED =
  "The log has no WorkerSubrequest, ClientRequestSource or ParentRayID, so a Worker's own subrequests count as requests. Add one of these fields to the Logpush job.";

/** Tells a client's requests from the other records that look like them. */
export interface RecordFilter {
  reasonToLeaveOut(cells: Cells): string | undefined;
  caveats: string[];
}

export function recordFilterOf(names: string[]): RecordFilter {
  const find = finderOf(names);
  const [flag, source, parent] = ["WorkerSubrequest", "ClientRequestSource", "ParentRayID"].map(find);
  if (flag || source || parent)
    return {
      caveats: [],
      reasonToLeaveOut(cells) {
        const [flagged, origin] = [flag ? cells(flag) : "", source ? cells(source) : ""];
        if (/^(true|1)$/i.test(flagged)) return SUBREQUEST;
        if (flagged || origin) return SOURCES.get(origin);
        // A request with no parent has zeros in place of its id.
        return parent && /^(?=.*[^0])[\da-f]+$/i.test(cells(parent)) ? SUBREQUEST : undefined;
      },
    };
  // Caddy's error and proxy loggers repeat a request that its access logger also writes.
  const isCaddy = ["logger", "ts", "request.uri"].every((name) => names.includes(name));
  return {
    caveats: find("EdgeStartTimestamp") || find("EdgeEndTimestamp") ? [UNMARKED] : [],
    reasonToLeaveOut(cells) {
      const logger = isCaddy ? cells("logger") : "";
      return logger === "" || logger.startsWith("http.log.access") ? undefined : "it is not from Caddy's access logger";
    },
  };
}
