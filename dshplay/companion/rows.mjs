export { describeRows } from "./harness/rows.mjs";
