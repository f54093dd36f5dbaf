import { type FC, useContext } from "hono/jsx";
import { link, OPERATOR_HOME } from "../links.ts";
import { Layout } from "../parts/layout.tsx";
import { VisitContext } from "../visit.ts";

const TITLES: Record<number, string> = {
  403: "Not allowed",
  404: "Not found",
  413: "That is too large",
  429: "Too many requests",
  500: "Something went wrong",
  503: "The limiter is not answering",
};

interface FailureProps {
  status: number;
  message: string;
  path: string;
  /** The page to try again from. */
  back?: string;
}

export const FailurePage: FC<FailureProps> = ({ status, message, path, back }) => {
  const title = TITLES[status] ?? "That did not work";
  const isSignedIn = useContext(VisitContext) !== undefined;
  // After a 403 with no session the link goes to the customer's page, since the operator's may give this error again.
  const home = isSignedIn || (status !== 403 && path.startsWith(OPERATOR_HOME)) ? OPERATOR_HOME : link("");
  return (
    <Layout title={title} signedIn={isSignedIn ? "operator" : undefined} narrow>
      <div class="panel sheet">
        <p class="above">Error {status}</p>
        <h1>{title}</h1>
        <p class="lead">{message}</p>
        <a class="button" href={back ?? home}>
          {back ? "Back to the page" : "Back to the console"}
        </a>
      </div>
    </Layout>
  );
};
