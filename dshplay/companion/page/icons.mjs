// Icons on the harness's 16 px grid. Each state has a shape of its own, so that none is told by colour alone.
import { h } from "./react.mjs";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 1 0 0-12.5";
const PATHS = {
  dot: "M8 4a4 4 0 1 0 0 8a4 4 0 1 0 0-8",
  spinner: "M8 2a6 6 0 1 1-6 6",
  warning: "M7.1 2.5 1.6 12.2a1 1 0 0 0 .9 1.5h11a1 1 0 0 0 .9-1.5L8.9 2.5a1 1 0 0 0-1.8 0M8 6.2v3M8 11.3v.1",
  pause: `${RING}M6.5 5.8v4.4M9.5 5.8v4.4`,
  away: `${RING}M3.6 3.6l8.8 8.8`,
  info: `${RING}M8 7.4V11M8 5.1v.1`,
  power: "M8 1.75v6M4.6 3.7a5.75 5.75 0 1 0 6.8 0",
  close: "M4 4l8 8M12 4l-8 8",
};
const OF_STATE = {
  connecting: ["spinner", "quiet"],
  online: ["dot", "good"],
  restarting: ["spinner", "busy"],
  changing: ["spinner", "busy"],
  degraded: ["warning", "bad"],
  "not-restarted": ["warning", "warn"],
  held: ["pause", "warn"],
  offline: ["away", "bad"],
  "no-keeper": ["away", "warn"],
  "signed-out": ["away", "quiet"],
};

export const Icon = ({ name, tone }) =>
  h("svg", { className: "dshplay-icon", viewBox: "0 0 16 16", "aria-hidden": true, "data-icon": name, "data-tone": tone }, h("path", { d: PATHS[name] }));

export const StateIcon = ({ state }) => h(Icon, { name: OF_STATE[state][0], tone: OF_STATE[state][1] });
