// Chooses the language, and puts the keeper's values into its words.
import { english } from "./english.mjs";
import { chinese } from "./chinese.mjs";

/** The texts in the language that the harness's page is set to. */
export const texts = () => (document.documentElement.lang.startsWith("zh") ? chinese : english);

let titles = {};

/** Takes the harness's list of sessions, so that texts can name them as the sidebar does. */
export function noteSessions(byId) {
  titles = byId ?? {};
}

export const titleOf = (session) => titles[session]?.displayTitle ?? session;

/** A time of day, with the date unless that is today. */
export function moment(milliseconds) {
  const date = new Date(milliseconds);
  const day = date.toDateString() === new Date().toDateString() ? {} : { month: "short", day: "numeric" };
  const text = date.toLocaleString(texts().locale(navigator.language), { ...day, hour: "numeric", minute: "2-digit" });
  return text.replaceAll(" ", "\u00a0");
}

export function waitText({ kind, subject, session }) {
  const t = texts();
  const what = (t.waits[kind] ?? t.waits.step)(kind === "resume" ? titleOf(subject) : subject);
  return session ? t.inSession(what, titleOf(session)) : what;
}

/** Returns `why` and `fix`; `said`, another program's words; and `original`, if the keeper's English says more. */
export function explain(failure) {
  const t = texts();
  const known = t.failures[failure.kind];
  return known ? known({ ...failure, waits: failure.waits?.map(waitText) }) : t.otherFailure(failure);
}
