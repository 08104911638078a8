"""A comment or a string in a script changes nothing about how it is run."""

import re

import pytest

import corellium_sim
from tests.integration.jobs import IPHONE, SPARE

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize(
    "mention",
    [
        "// no Promise.race here",
        'const note = "Promise.any";',
        "const note = `Promise.race([])`;",
        "if (false) Promise.race([]);",
    ],
)
async def test_a_race_that_is_only_mentioned_abandons_no_wait(lab, mention):
    lab.tenant.delays = corellium_sim.Delays(accept=0.3)
    reply = await lab.run(f'{mention}\n{SPARE} device.start().then(() => console.log("on")); return 1')
    assert (reply["result"], reply["logs"]) == (1, ["on"])


@pytest.mark.parametrize("race", ['Promise["race"]', "Promise . any", "Promise.race.bind(Promise)"])
async def test_a_race_counts_however_it_is_spelled(lab, race):
    code = f'{IPHONE} return await {race}([device.waitForState("off"), sleep(9).then(() => 1)])'
    assert await lab.result(code) == 1


async def test_a_race_that_starts_after_the_script_returned_counts(lab):
    race = 'Promise.race([device.waitForState("off"), sleep(9)])'
    assert await lab.result(f"{IPHONE} device.get().then(() => {race}); return 1") == 1


# Each is a script, and the prose that goes where it has `@`.
SCRIPTS = {
    "empty parameters": ("const n = 42;\nfunction answer(@) { return n }", "/* none */"),
    "a parameter's comment": ('const n = 1;\nfunction wipe(id @) { console.log("ran") }', "/* id=7 */"),
    "hidden type arguments": ("const same = (n) => n; return same<number>@(42)", "/* why */"),
    "a comparison": ("const a = 1, b = 2;@\nreturn a < b > `0`", "// b > (0)"),
    "a comparison and a string": ("const a = 1, b = 2, c = '@';\nreturn a < b > `0`", "b > (0)"),
    "a built-in's text": ("@\nreturn Date.now", "// function now() { [native code] }"),
    "a hint's words": ("null.x @", "// fetch is not allowed"),
    "a hint's words in a string": ("undefined.x('@')", "process.env"),
    "a fence": ("@\nconst = 1", "/*\n```js\n*/"),
    "a script's name": ("@\nthrow new Error('no')", "//# sourceURL=other.js"),
}


@pytest.mark.parametrize(("script", "prose"), SCRIPTS.values(), ids=SCRIPTS)
async def test_a_script_ends_the_same_with_its_prose_and_without(lab, script, prose):
    async def outcome(filling):
        reply = await lab.run(script.replace("@", filling))
        unquoted = re.sub(r"(At line \d+):.*", r"\1", reply.get("error", ""))
        return reply["status"], reply["result"], reply["logs"], unquoted

    assert await outcome(prose) == await outcome("\n" * prose.count("\n"))


async def test_a_message_that_reads_as_a_place_does_not_move_the_line(lab):
    assert "At line 3:" in await lab.error('1;\n\nthrow new Error("corellium-script:1:1")')
