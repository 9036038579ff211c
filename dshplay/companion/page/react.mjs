// The harness's own React. Only its module loader can give it, so these are set before anything is rendered.

export let h, Fragment, createPortal, useEffect, useRef, useState, useSyncExternalStore;

export function borrowReact(require) {
  ({ createElement: h, Fragment, useEffect, useRef, useState, useSyncExternalStore } = require("react"));
  ({ createPortal } = require("react-dom"));
}
