"""What models send, and what they hear when it is wrong."""

import pytest

pytestmark = pytest.mark.anyio

# Each gives 42.
FORMS = {
    "arrow": "async () => 42",
    "arrow with semicolon and comment": "// Go.\nasync () => { return 42; }; // Done.",
    "unnamed function": "async function () { return 42 }",
    "declared function": "async function answer() { return 42 }",
    "declared arrow": "const answer = async () => 42",
    "called function": "let n = 41;\nasync function main() { return ++n }\nmain();",
    "called before it is declared": "let n = 41\nmain()\nasync function main() { return ++n }",
    "main between helpers": "function a() { return 40 }\nasync function main() { return a() + b() }\nconst b = () => 2",
    "helpers then arrow": "const double = (n) => n * 2\nfunction half() { return 21 }\nasync () => double(half())",
    "helper then IIFE": "function half() { return 21 }\n(async () => half() * 2)()",
    "export default arrow": "const n = 42;\nexport default async () => n;",
    "export default function": "export const n = 42\nexport default async function go() { return n }",
    "export default name": "const go = () => 42\nexport default go",
    "exported and called": "let n = 41;\nexport default function go() { return ++n }\ngo()",
    "export list": "async function go() { return 42 }\nexport { go as default };",
    "recursive": "async function product(n = 3) { return n ? n * await product(n - 1) : 7 }",
    "slashes": "async () => { if (1) /[(]/.test(''); const a = { in: 84 }; return (a.in / 2) / 1 };",
    "fence on one line": "```await Promise.resolve(42)```",
    "statements": "const n = await Promise.resolve(42);\nreturn n;",
    "last expression": "const n = await Promise.resolve(40)\nn\n  + 2",
    "continued call": "const f = function (n) { return n * 2 }\n(21)\nf",
    "takes corellium": "async (corellium) => (await corellium.projects.list()).length * 21",
    "takes globals": "async ({ corellium, sleep }) => (await sleep(1), (await corellium.projects.list()).length * 21)",
    "own sleep": "const sleep = (n) => n; return sleep(42)",
    "fence": "```typescript\nasync (): Promise<number> => 42\n```\n",
    "fence with prose after it": "```js\nreturn 42\n```\nThis returns the answer.",
    "typescript": "interface A { n: number }\ntype B = A[];\nasync (b: B = [{ n: 42 }]) => b[0]!.n as number",
    "unnamed typed function": "async function (): Promise<number> { return 42 };",
    "type arguments that read as JavaScript": "const same = (n) => n; return same<number>(42)",
    "comparison that reads as type arguments": "const n = 1; return n > (0) ? 42 : 0",
    "type import": 'import type { Device } from "corellium";\nreturn 42',
    "enum": "enum Size { Small = 1, Large = 42 }\nexport default async () => Size.Large",
    "parameter property": "class A { constructor(readonly n: number) {} }\nreturn new A(42).n",
    "literals": "const a = /[}`'/]/, b = `}${`${'{'}`}`, c = 4 / 2 /* } */\nasync () => 38 + c + b.length",
}


@pytest.mark.parametrize("code", FORMS.values(), ids=FORMS)
async def test_form(lab, code):
    assert await lab.result(code) == 42


async def test_text_that_looks_like_code_is_untouched(lab):
    text = "\nexport default a: string as B;\n```js\nimport x from 'y'\n```\n<T>(x) é😀"
    escaped = text.replace("`", "\\`")
    assert await lab.result(f"```ts\nconst s: string = `{escaped}`;\nasync () => s\n```") == text


@pytest.mark.parametrize(
    "code",
    [
        'function wipe() { console.log("ran") }\nconst list = await corellium.projects.list();',
        'function wipe() { console.log("ran") }\nfor (const n of []) {}',
        'if (false)\n  console.log("ran")',
        'if (true) {}\nelse\n  console.log("ran")',
    ],
)
async def test_code_that_javascript_would_skip_does_not_run(lab, code):
    reply = await lab.run(code)
    assert (reply["ok"], reply["logs"]) == (True, [])


ERRORS = {
    "syntax": ("async () => {\n  const a = 1;\n  const b = = 2;\n}", 3, "SyntaxError"),
    "unclosed": ("async () => {\n  return 1;\n", 2, "SyntaxError"),
    "redeclared": ("const a: number = 1;\n\nconst a = 2;\nreturn a;", 3, "already been declared"),
    "await in a plain function": ("const a = 1;\n[1].map(() => {\n  await sleep(1);\n});", 3, "async"),
    "runtime, in a fence": (
        "\n```js\nconst a = null;\nreturn a.b;\n```",
        4,
        "Cannot read properties of null",
    ),
    "prose before a fence": ("Here it is:\n```js\nreturn 1\n```", 1, "Send the script alone"),
    "after an enum": ("enum A { x }\n\n\n// Note.\nconst b = 1; throw new Error('no');", 5, "Error: no"),
    "in an enum": ("\n\nenum A {\n  x,\n\n  y = missing(),\n}", 6, "missing is not defined"),
    "after parameter properties": (
        "class A {\n  constructor(readonly a: number, private b: number) {\n\n    missing();\n  }\n}\nnew A(1, 2)",
        4,
        "missing is not defined",
    ),
    "redeclared after an enum": ("enum A { x, y }\nconst a = 1;\n\nconst a = 2;", 4, "already been declared"),
    "import": ('const a = 1;\nimport fs from "fs";\nreturn fs;', 2, "no modules"),
    "require": ('\nconst fs = require("fs");', 2, "no modules"),
    "fetch": ('await fetch("/v1/projects")', 1, "corellium.get"),
    "process": ("return process.env.TOKEN", 1, "no environment"),
    "call not awaited": ('async () => {\n  return corellium.instance("nope").reboot();\n}', 2, "404"),
    "call in Promise.all": (
        'await Promise.all([\n  sleep(1),\n  corellium.get("/v1/instances/x"),\n])',
        3,
        "404",
    ),
    "unhandled rejection": ('\ncorellium.get("/v1/instances/x");\nreturn 1', 2, "Nothing awaited"),
    "throwing timer": (
        'setTimeout(() => {\n  throw new Error("late");\n}, 1);\nawait sleep(60000)',
        2,
        "timer",
    ),
    "misspelled": ('\nawait corellium.instance("a").screenShot()', 2, "Did you mean device.screenshot?"),
    "missing await": ('const d = corellium.instances.find("iphone-lab");\nawait d.stop()', 2, "`await`"),
    "endless recursion": ("const f = () => f();\nf()", 1, "call stack"),
}


@pytest.mark.parametrize(("code", "line", "words"), ERRORS.values(), ids=ERRORS)
async def test_error_gives_cause_and_line(lab, code, line, words):
    error = await lab.error(code)
    assert words in error
    assert f"At line {line}: {code.splitlines()[line - 1].strip()}" in error


async def test_a_thrown_value_is_shown(lab):
    assert '{"reason":"1"}' in await lab.error("throw { reason: 1n }")
