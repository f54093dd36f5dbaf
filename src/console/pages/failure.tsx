import type { FC } from "hono/jsx";
import { link } from "../links.ts";
import { Layout } from "../parts/layout.tsx";

const TITLES: Record<number, string> = {
  403: "Not allowed",
  404: "Not found",
  413: "That is too large",
  429: "Too many requests",
  500: "Something went wrong",
  503: "The limiter is not answering",
};

export const FailurePage: FC<{ status: number; message: string; path: string }> = ({ status, message, path }) => {
  const title = TITLES[status] ?? "That did not work";
  // After a 403 the link goes to the customer's page, since the operator's pages may give this same error again.
  const home = link(status !== 403 && path.startsWith(link("/operator")) ? "/operator" : "");
  return (
    <Layout title={title} narrow>
      <div class="panel sheet">
        <p class="above">Error {status}</p>
        <h1>{title}</h1>
        <p class="lead">{message}</p>
        <a class="button" href={home}>
          Back to the console
        </a>
      </div>
    </Layout>
  );
};
