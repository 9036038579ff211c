// What the texts of both languages are made with.

// Around a span of code. It is a private-use character, so that a backtick in a session's title stays a backtick.
const MARK = "\uE000";

export const code = (text) => MARK + String(text).replaceAll(MARK, "") + MARK;

/** Makes a sentence of one of the keeper's messages, which start in lower case and put code in backticks. */
export function sentence(message) {
  const text = message.trim().replace(/`([^`\n]+)`/g, (_, inside) => code(inside));
  // Only a plain word gets a capital: a name such as logind or dsh_service keeps its spelling.
  const capitalised = text.replace(/^(?!logind|sh |dsh|macOS|shutdown|pmset|osascript)[a-z](?=[a-z]* )/, (first) => first.toUpperCase());
  return /[.?!]$/.test(capitalised) ? capitalised : `${capitalised}.`;
}

/** A length of time, given the words for minutes and seconds. */
export function spanIn(seconds, minuteWord, secondWord) {
  const [minutes, rest] = [Math.floor(seconds / 60), seconds % 60];
  return [minutes > 0 && `${minutes} ${minuteWord}`, (rest > 0 || !minutes) && `${rest} ${secondWord}`].filter(Boolean).join(" ");
}

/** Every second piece is code. */
export const pieces = (text) => text.split(MARK);
