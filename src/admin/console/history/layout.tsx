import type { FC, PropsWithChildren } from "hono/jsx";
import type { Query } from "../links.ts";
import { Heading, Layout } from "../parts/layout.tsx";
import { subjectLink } from "../subject.ts";
import { historyLink, type Reader } from "./reader.ts";

type Tab = "By day" | "By key" | "By route" | "Periods" | "Paid requests" | "Deposits";

interface HistoryProps {
  reader: Reader;
  tab: Tab;
  /** The days and unit, which the three tabs of usage share. */
  shared?: Query;
  /** The link to this page's list as a file. It has no `download` attribute, since that would not be a navigation. */
  csv?: string;
}

export const HistoryLayout: FC<PropsWithChildren<HistoryProps>> = ({ reader, tab, shared, csv, children }) => {
  const { role, account } = reader;
  const tabs: Partial<Record<Tab, string>> = {
    "By day": historyLink(reader, "/usage", shared),
    "By key": historyLink(reader, "/usage", { ...shared, by: "key" }),
    "By route": historyLink(reader, "/usage", { ...shared, by: "route" }),
    Periods: historyLink(reader, "/periods"),
    "Paid requests": historyLink(reader, "/requests"),
    ...(role === "operator" && { Deposits: historyLink(reader, "/deposits") }),
  };
  return (
    <Layout title={`${tab} · ${account}`} signedIn={role} tab={role === "operator" ? "Accounts" : "History"}>
      <Heading above={role === "operator" ? <a href={subjectLink({ account })}>{account}</a> : account} title="History">
        {csv && (
          <a class="button" href={csv}>
            Download CSV
          </a>
        )}
      </Heading>
      <nav class="tabs" aria-label="History">
        {Object.entries(tabs).map(([name, href]) => (
          <a href={href} aria-current={name === tab ? "page" : undefined}>
            {name}
          </a>
        ))}
      </nav>
      {children}
    </Layout>
  );
};

/** A key's id, and its name if it has one. An operator's links to its meters. */
export const KeyName: FC<{ reader: Reader; id: string }> = ({ reader: { role, account, names }, id }) => (
  <>
    {role === "operator" ? (
      <a href={subjectLink({ account, key: id })}>
        <code>{id}</code>
      </a>
    ) : (
      <code>{id}</code>
    )}
    {names?.has(id) && <div class="detail">{names.get(id)}</div>}
  </>
);
