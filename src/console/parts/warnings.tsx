import { type FC, useContext } from "hono/jsx";
import { problemText } from "../../policy/problems.ts";
import { link } from "../links.ts";
import { VisitContext } from "../visit.ts";
import { DoneNotice, Notice } from "./notice.tsx";

export const OperatorName: FC = () => {
  const operator = useContext(VisitContext)?.backend.operator;
  return operator ? <span class="who">{`${operator.name} · ${operator.role}`}</span> : null;
};

/** What heads every one of an operator's pages: the last change, and what is amiss with the policy or the events. */
export const Warnings: FC = () => {
  const visit = useContext(VisitContext);
  if (!visit) return null;
  const orphaned = new Set(visit.policy.orphaned?.map(({ kind, name }) => `the ${kind} ${name}`));
  return (
    <div class="notices">
      <DoneNotice />
      {orphaned.size > 0 && (
        <Notice tone="danger">
          <strong>A deploy has orphaned {[...orphaned].join(", ")}.</strong> What accounts have stored there no longer
          counts. <a href={`${link("/operator/policy")}#orphaned`}>See what was lost</a>
        </Notice>
      )}
      {visit.policy.file_problems && (
        <Notice tone="danger">
          <strong>The deployed file is invalid, so it is not in force.</strong>{" "}
          {visit.policy.file_problems.map(problemText).join("; ")}
        </Notice>
      )}
      {visit.eventsArePaused && (
        <Notice tone="warning">
          <strong>Events are paused,</strong> after a restore or because the receiver answered 410. They are kept until
          you run <code>esclusa events resend</code>.
        </Notice>
      )}
      {visit.backend.policy.shadow && (
        <Notice tone="warning">The policy is in shadow: usage is counted, and no limit refuses anything.</Notice>
      )}
    </div>
  );
};
