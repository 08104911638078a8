// Rewrites the forms that models send into one function body that returns the script's value or its main
// function. Every edit keeps each line where it was.

import { outline, type Statement, withoutModifiers, withoutProse } from "./statements.ts";

const DEFAULT_EXPORT = "$default";
const VARIABLE_KEYWORDS = ["const", "let", "var"];
const MAIN_NAMES = ["main", "run"];
const STATEMENT_KEYWORDS = new Set(
  "class const do export for if import let return switch throw try var while".split(" "),
);

type Parses = (body: string) => boolean;

interface DeclaredFunction {
  name: string;
  takesArguments: boolean;
}

const endOf = (statement: Statement) => statement[statement.length - 1].end;

function blank(code: string, start: number, end: number, replacement = ""): string {
  const spaces = code.slice(start + replacement.length, end).replace(/[^\n]/g, " ");
  return code.slice(0, start) + replacement + spaces + code.slice(end);
}

function isFunctionDeclaration(statement: Statement): boolean {
  const [keyword, name] = withoutModifiers(statement);
  return keyword.text === "function" && name?.text !== "(";
}

function declaredFunction(code: string, statement: Statement): DeclaredFunction | undefined {
  const [keyword, name, ...rest] = withoutModifiers(statement);
  const isVariable = VARIABLE_KEYWORDS.includes(keyword.text) &&
    rest.some((token) => token.text === "=>" || token.text === "function");
  if (!isVariable && !isFunctionDeclaration(statement)) return undefined;
  if (!/^[\p{ID_Start}$_]/u.test(name.text)) return undefined;
  const parameters = rest.find((token) => token.text === "(");
  // A parameter with a default value asks nothing of the caller.
  const list = parameters && withoutProse(code.slice(parameters.start + 1, parameters.end - 1)).trim();
  return { name: name.text, takesArguments: list === undefined || (list !== "" && !list.includes("=")) };
}

/** Drops each `export`, and names what was exported by default. Keeps every offset. */
function withoutExports(code: string, statements: Statement[]): [string, string | undefined] {
  let entry: string | undefined;
  for (const statement of statements.filter(([first]) => first.text === "export")) {
    const [first, second] = statement;
    if (second?.text === "{") code = blank(code, first.start, second.end);
    else if (second?.text !== "default") code = blank(code, first.start, first.end);
    else if (isFunctionDeclaration(statement)) {
      code = blank(code, first.start, second.end);
      entry = withoutModifiers(statement)[1].text;
    } else {
      code = blank(code, first.start, second.end, `var ${DEFAULT_EXPORT}=`);
      entry = DEFAULT_EXPORT;
    }
  }
  return [code, entry];
}

/** The body with its last statement returned, if V8 agrees that this is an expression that stands alone. */
function returningLast(code: string, statements: Statement[], parses: Parses): string | undefined {
  const last = statements.findLast((statement) => !isFunctionDeclaration(statement));
  if (!last || STATEMENT_KEYWORDS.has(last[0].text)) return undefined;
  const before = code.slice(0, last[0].start);
  // A lexical declaration is legal only where a whole statement may start: not as the body of an `if`.
  if (last !== statements[0] && !parses(`${before}const $probe = 0`)) return undefined;
  const body = `${before};return (${code.slice(last[0].start, endOf(last))});${code.slice(endOf(last))}`;
  return parses(body) ? body : undefined;
}

export function toFunctionBody(source: string, parses: Parses): string {
  const asSent = outline(source);
  const [code, exported] = withoutExports(source, asSent.statements);
  const { statements, mentions } = code === source ? asSent : outline(code);
  const unused = statements.flatMap((statement) => {
    const declared = declaredFunction(code, statement);
    if (!declared) return [];
    const own = outline(code.slice(statement[0].start, endOf(statement))).mentions;
    return own.get(declared.name) === mentions.get(declared.name) ? [declared] : [];
  });
  const returning = (name: string) => `${code}\n;return ${name}`;
  if (exported === DEFAULT_EXPORT || unused.some(({ name }) => name === exported)) {
    return returning(exported!);
  }

  const last = statements.at(-1);
  const main = unused.find(({ name }) => MAIN_NAMES.includes(name));
  if (main && last && declaredFunction(code, last)) return returning(main.name);
  const body = returningLast(code, statements, parses);
  if (body) return body;

  // Among statements that do work of their own, an unused function is a spare helper, and must not run.
  const onlyDeclares = statements.every((statement) =>
    [...VARIABLE_KEYWORDS, "function", "class"].includes(withoutModifiers(statement)[0].text) &&
    !statement.some((token) => token.text === "await")
  );
  const lone = statements.length === 1;
  const candidate = onlyDeclares ? unused.findLast((each) => lone || !each.takesArguments) : undefined;
  const entry = main?.name ?? candidate?.name;
  return entry ? returning(entry) : code;
}
