// The small pieces of which the panel and the notices are made.
import { Icon } from "./icons.mjs";
import { pieces } from "./markup.mjs";
import { h, useState } from "./react.mjs";
import { explain, texts } from "./texts.mjs";

/** One of our texts as children for an element. */
export const rich = (text) => pieces(text).map((piece, index) => (index % 2 ? h("code", { key: index }, piece) : piece));

export const Note = ({ text, ...more }) => (text ? h("p", { className: "dshplay-note", ...more }, rich(text)) : null);

/** An unavailable button keeps the focus, which a disabled one would drop. */
export function Button({ kind = "outline", isUnavailable, onClick, ...more }) {
  const click = (event) => (isUnavailable ? event.preventDefault() : onClick?.());
  return h("button", { type: "button", className: "dshplay-button", "data-kind": kind, "aria-disabled": Boolean(isUnavailable), onClick: click, ...more });
}

/** Why something failed, and the fix. */
export function Explanation({ failure }) {
  const { why, said, fix, original } = explain(failure);
  return h("div", { className: "dshplay-explanation" },
    h("p", null, rich(why)),
    said && h("samp", null, said),
    h(Note, { text: fix }),
    original && h("details", null, h("summary", null, texts().original), h("samp", { lang: "en" }, original)));
}

export const Callout = ({ icon = "warning", tone, title, children, ...more }) =>
  h("div", { className: "dshplay-callout", ...more },
    h(Icon, { name: icon, tone }),
    h("div", { className: "dshplay-lines" }, title && h("strong", null, title), children));

export const FailureCallout = ({ title, failure, children }) =>
  h(Callout, { tone: "bad", title, role: "alert" }, h(Explanation, { failure }), children);

/** Wraps a call to the host. `send` resolves to whether it succeeded, and otherwise leaves the `failure`. */
export function useOrder(order) {
  const [state, setState] = useState({});
  async function send(...args) {
    setState({ isSending: true });
    const failure = await order(...args).then(() => undefined, (error) => error.failure ?? { message: error.message });
    setState({ failure });
    return !failure;
  }
  return { ...state, send };
}
