// Proposes where a script's top-level statements start and end. It is a guess: compile.ts has V8 confirm a
// boundary before relying on it.

export interface Token {
  /** For a bracketed group or a template, only its opening character. */
  text: string;
  start: number;
  end: number;
  startsLine: boolean;
}

export type Statement = Token[];

export interface Outline {
  statements: Statement[];
  /** How often each word occurs, at any depth, other than as a property. */
  mentions: Map<string, number>;
}

type OnSpan = (start: number, end: number) => void;

const MAY_HOLD_PROSE = /["'`/]/;
const BLANK = /(?:\s+|\/\/.*|\/\*[^]*?\*\/)*/y;
const PIECE = /[\p{ID_Continue}$]+|"(?:[^"\\\n]|\\[^])*"|'(?:[^'\\\n]|\\[^])*'|=>|\+\+|--|\.\.\.|[^]/uy;
const REGEX = /\/(?:[^/\\\n[]|\\.|\[(?:[^\]\\\n]|\\.)*\])+\/\w*/y;
const TEMPLATE_TEXT = /(?:[^`\\$]|\\[^]|\$(?!\{))*(?:`|\$\{|$)/y;
const ATOM = /^(?:[\p{ID_Continue}$"'`]|\/.)/u;

const words = (list: string) => new Set(list.split(" "));
const QUOTES = words(`" ' /`);
const OPENERS = words("( [ {");
const CLOSERS = words(") ] }");
const NEEDS_OPERAND = words(
  "await case class const default delete do else export extends function in instanceof let new of return " +
    "throw typeof var void yield",
);
const CONTINUES = words("catch else extends finally in instanceof");
const OWNS_BLOCK = words("class for function if switch try while");
const HAS_CONDITION = words("for if while");
const MODIFIERS = words("export default async");

function lengthAt(pattern: RegExp, code: string, index: number): number {
  pattern.lastIndex = index;
  return pattern.test(code) ? pattern.lastIndex - index : 0;
}

function endsValue(text: string): boolean {
  return CLOSERS.has(text) || text === "++" || text === "--" || (ATOM.test(text) && !NEEDS_OPERAND.has(text));
}

/** `onProse` hears of each comment, and of the inside of each string, template or regular expression. */
function scan(code: string, mentions: Map<string, number>, onProse?: OnSpan): Token[] {
  const tokens: Token[] = [];
  const open: string[] = [];
  // What came last decides whether a slash divides or opens a regular expression.
  let previous = ";";
  for (let index = 0;;) {
    const start = index + lengthAt(BLANK, code, index);
    onProse?.(index, start);
    if (start >= code.length) return tokens;
    const regexLength = code[start] === "/" && (previous === "}" || !endsValue(previous))
      ? lengthAt(REGEX, code, start)
      : 0;
    let end = start + (regexLength || lengthAt(PIECE, code, start));
    let text = code.slice(start, end);
    if (onProse && text.length > 1 && QUOTES.has(text[0])) onProse(start + 1, end - 1);
    if (open.length === 0) {
      tokens.push({ text, start, end, startsLine: code.slice(index, start).includes("\n") });
    }
    const closed = CLOSERS.has(text) ? open.pop() : undefined;
    if (OPENERS.has(text)) open.push(HAS_CONDITION.has(previous) ? "condition" : text);
    else if (closed === "condition") text = ";";
    else if (text === "`" || closed === "${") {
      end += lengthAt(TEMPLATE_TEXT, code, end);
      text = code[end - 1] === "`" ? "`" : "${";
      if (text === "${") open.push(text);
      onProse?.(start + 1, end - text.length);
    } else if (previous === ".") text = "property";
    else mentions.set(text, (mentions.get(text) ?? 0) + 1);
    tokens[tokens.length - 1].end = index = end;
    previous = text === "${" ? "{" : text;
  }
}

/** The code with spaces for its comments and for what its literals hold. Search this, never a script's text. */
export function withoutProse(code: string): string {
  if (!MAY_HOLD_PROSE.test(code)) return code;
  let bare = "";
  scan(code, new Map(), (start, end) => {
    if (start < end) bare += code.slice(bare.length, start) + code.slice(start, end).replace(/[^\n]/g, " ");
  });
  return bare + code.slice(bare.length);
}

/** A statement's tokens after any `export`, `default` and `async`. */
export function withoutModifiers(statement: Statement): Statement {
  return statement.slice(Math.max(0, statement.findIndex((token) => !MODIFIERS.has(token.text))));
}

function startsStatement(current: Statement, next: Token): boolean {
  const last = current[current.length - 1].text;
  if (next.text === ";" || CONTINUES.has(next.text)) return false;
  if (last === ";") return true;
  if (last === "{" && OWNS_BLOCK.has(withoutModifiers(current.slice(0, 4))[0].text)) return true;
  if (!next.startsLine || !(OPENERS.has(last) || endsValue(last))) return false;
  // No `(` can continue an arrow function's block.
  if (next.text === "(") return last === "{" && current.at(-2)?.text === "=>";
  return ATOM.test(next.text) && next.text !== "`";
}

export function outline(code: string): Outline {
  const mentions = new Map<string, number>();
  const statements: Statement[] = [];
  for (const token of scan(code, mentions)) {
    const current = statements.at(-1);
    if (current && !startsStatement(current, token)) current.push(token);
    else statements.push([token]);
  }
  const trimmed = statements.map((tokens) =>
    tokens.slice(0, tokens.findLastIndex((t) => t.text !== ";") + 1)
  );
  return { statements: trimmed.filter((tokens) => tokens.length > 0), mentions };
}
