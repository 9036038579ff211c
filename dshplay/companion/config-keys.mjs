// Finds which config keys a plugin takes. It imports the plugin, and never starts it.
// A schema lets undeclared keys through to the plugin, so the plugin's source is searched for those as well.
import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

const IMPORT_WAIT_MS = 20_000;
const OPEN = null; // a value that may have any keys
const SCALARS = ["string", "number", "boolean", "const", "never", "bitset"];

export const manifestOf = (dir) => JSON.parse(fs.readFileSync(path.join(dir, "package.json"), "utf8"));

/** The file that an import of the package, or of a subpath of it, leads to. */
export function entryFile(dir, subpath = ".") {
  const { exports, main } = manifestOf(dir);
  let target = exports?.[subpath] ?? (subpath === "." ? (exports ?? main ?? "index.js") : undefined);
  while (target && typeof target === "object") target = target.node ?? target.import ?? target.default;
  const file = target && path.join(dir, target);
  return file && fs.existsSync(file) && fs.statSync(file).isFile() ? file : undefined;
}

/** A shape has `keys` for an object, `values` for a mapping with free keys, and `items` for a list. */
function shapeOf(schema, above = []) {
  if (!schema || above.includes(schema) || above.length > 12) return OPEN;
  const inner = (each) => shapeOf(each, [...above, schema]);
  switch (schema.type) {
    case "object": {
      const keys = Object.entries(schema.dict ?? {}).map(([key, each]) => [key, inner(each)]);
      // Below the top, an object without fields is how authors write "anything".
      return keys.length || !above.length ? { keys: Object.fromEntries(keys) } : OPEN;
    }
    case "dict":
      return { values: inner(schema.inner) };
    case "array":
      return { items: inner(schema.inner) };
    case "transform":
      return inner(schema.inner);
    case "union":
    case "intersect":
      return schema.list.map(inner).reduce(either, {});
    default:
      return SCALARS.includes(schema.type) ? {} : OPEN;
  }
}

/** The shape that allows whatever one of the two does. */
function either(one, other) {
  if (one === OPEN || other === OPEN) return OPEN;
  const shape = { ...one, ...other };
  if (one.keys && other.keys) {
    shape.keys = { ...one.keys, ...other.keys };
    for (const key in one.keys) if (Object.hasOwn(other.keys, key)) shape.keys[key] = either(one.keys[key], other.keys[key]);
  }
  for (const part of ["values", "items"]) if (part in one && part in other) shape[part] = either(one[part], other[part]);
  return shape;
}

function typeOf(schema, depth = 0) {
  if (!schema || depth > 4) return "any";
  const inner = (each) => typeOf(each, depth + 1);
  if (schema.type === "const") return JSON.stringify(schema.value) ?? "null";
  if (schema.type === "union") return [...new Set(schema.list.map(inner))].join(" | ");
  if (schema.type === "transform") return inner(schema.inner);
  return { array: "list", dict: "mapping", object: "mapping", intersect: "mapping" }[schema.type] ?? schema.type;
}

/** Every key, for the manual. In a path, `*` is any key of a mapping and `[]` any item of a list. */
function fieldsOf(schema, at = [], above = []) {
  if (!schema || above.includes(schema) || above.length > 12) return [];
  const inner = (each, ...step) => fieldsOf(each, [...at, ...step], [...above, schema]);
  if (schema.type === "dict" || schema.type === "array") return inner(schema.inner, schema.type === "dict" ? "*" : "[]");
  if (schema.type !== "object") return (schema.list ?? [schema.inner]).flatMap((each) => inner(each));
  return Object.entries(schema.dict ?? {}).flatMap(([key, each]) => {
    const { default: preset, required, volatile, description } = each.meta ?? {};
    return [{ path: [...at, key], type: typeOf(each), default: preset, required, volatile, description }, ...inner(each, key)];
  });
}

const captured = (text, pattern) => [...text.matchAll(pattern)].map((found) => found[1]);
const wordsIn = (texts) => texts.flatMap((text) => text.match(/[A-Za-z_$][\w$]*/g) ?? []);
const scanned = new Map();

/** `read` is taken from a variable called config. `mentioned` is taken from anything, or is quoted. */
function scan(file) {
  if (!scanned.has(file)) {
    const text = fs.readFileSync(file, "utf8").replace(/^\s*(?:\/\*\*|\*\s|\/\/).*/gm, "");
    const read = [
      ...captured(text, /(?<![\w.$])(?:config|cfg)(?:\??\.|(?:\?\.)?\[["'])([\w$-]+)/g),
      ...wordsIn(captured(text, /\{([^{}]{1,400})\}\s*=\s*config\b/g)),
    ];
    const mentioned = [
      ...captured(text, /\.([A-Za-z_$][\w$]*)/g),
      ...captured(text, /["'`]([\w$-]{1,60})(?=["'`])/g),
      ...wordsIn(captured(text, /\{([^{};]{1,400})\}\s*(?:=|of\b|[,)][^;\n]{0,80}(?:\{|=>))/g)),
    ];
    scanned.set(file, { read, mentioned, imports: captured(text, /\b(?:from|import|require)\s*\(?\s*["']([^"'\n]+)["']/g) });
  }
  return scanned.get(file);
}

function importedFile(specifier, from) {
  if (specifier.startsWith(".")) {
    const base = path.resolve(path.dirname(from), specifier);
    return [base, `${base}.js`, path.join(base, "index.js")].find((file) => /\.[cm]?[jt]s$/.test(file) && fs.existsSync(file));
  }
  const candidates = (createRequire(from).resolve.paths(specifier) ?? []).map((dir) => path.join(dir, specifier));
  const dir = candidates.find((each) => fs.existsSync(path.join(each, "package.json")));
  return dir && entryFile(dir);
}

/** The names in the plugin's own files, and what the packages that it imports take from a config handed to them. */
function namesInSource(entry) {
  const files = new Set([entry]);
  const [read, mentioned] = [new Set(), new Set()];
  for (const file of files) {
    const own = scan(file);
    own.read.forEach((name) => read.add(name));
    own.mentioned.forEach((name) => mentioned.add(name));
    for (const specifier of own.imports) {
      const imported = importedFile(specifier, file);
      if (imported && specifier.startsWith(".")) files.add(imported);
      else if (imported) scan(imported).read.forEach((name) => mentioned.add(name));
    }
  }
  return { read: [...read], mentioned: [...mentioned] };
}

/** Whether the function or constructor that starts the plugin has no parameter after the context. */
function takesNoConfig(plugin) {
  const source = String(typeof plugin === "function" ? plugin : plugin.apply);
  const parameters = source.match(source.startsWith("class") ? /\bconstructor\(([^)]*)\)/ : /^[^(=]*\(([^)]*)\)/);
  return Boolean(parameters) && /^\s*[\w$]*\s*$/.test(parameters[1]) && !/\barguments\b/.test(source);
}

/** Null when nothing can be said: the plugin does not load, or takes a config that no schema describes. */
export async function describePlugin(file) {
  try {
    const timeout = new Promise((_, reject) => setTimeout(reject, IMPORT_WAIT_MS));
    const exports = await Promise.race([import(pathToFileURL(file).href), timeout]);
    const plugin = exports.default?.__esModule ? (exports.default.default ?? exports.default) : (exports.default ?? exports);
    if (!plugin.Config) return takesNoConfig(plugin) ? { shape: { keys: {} }, declared: false, read: [], mentioned: [] } : null;
    const shape = plugin.Config[Symbol.for("schemastery")] ? shapeOf(plugin.Config) : OPEN;
    return shape && { shape, declared: true, fields: fieldsOf(plugin.Config), ...namesInSource(file) };
  } catch {
    return null;
  }
}

/** As a row: describes the plugins that `specifiers` name, resolved as the profile that holds this file would. */
export async function apply(_ctx, { out, specifiers }) {
  const plugins = [];
  for (const specifier of specifiers) {
    try {
      plugins.push(await describePlugin(fileURLToPath(import.meta.resolve(specifier))));
    } catch {
      plugins.push(null); // it is not there, which other checks report
    }
  }
  fs.writeFileSync(out, JSON.stringify(plugins));
  process.exit(0);
}
