import fs from "node:fs";

export const SPARE = ".spare"; // a second copy, for when the first is damaged

/** One of dshplay's own files. Undefined if it is missing, or damaged along with its spare. */
export function readStored(file) {
  for (const each of [file, file + SPARE]) {
    try {
      return JSON.parse(fs.readFileSync(each, "utf8"));
    } catch (error) {
      if (error.code === "ENOENT") return undefined;
    }
  }
}
