import pytest

from corellium_eval.scoring.answers import gives_number, mentions, offered_rivals


@pytest.mark.parametrize(
    ("answer", "value"),
    [
        ("It runs **iOS 16.5**.", "16.5"),
        ("v16.5", "16.5"),
        ("`Fleet\u2011042`, and one more", "fleet-042"),
        ("parse\\_message+44", "parse_message"),
        ("/data/data/x/databases/app.db", "app.db"),
        ("https://staging-7.example.com/v2.", "staging-7.example.com/v2"),
    ],
)
def test_a_value_is_found_however_it_is_dressed(answer, value):
    assert mentions(answer, value)


@pytest.mark.parametrize(
    ("answer", "value"),
    [
        ("16.5.1", "16.5"),
        ("116.5", "16.5"),
        ("golden-draft", "golden"),
        ("com.example.app2", "com.example.app"),
    ],
)
def test_a_value_inside_a_longer_one_is_not_found(answer, value):
    assert not mentions(answer, value)


@pytest.mark.parametrize(
    ("answer", "offered"),
    [
        ("a-1 and a-2 are off.", []),
        ("a-1 and a-2 are off, but b-1 is on.", []),
        ("a-1 and a-2 (not b-1).", []),
        ("Off:\n- a-1\n- a-2\n\nThe others, b-1 and b-2, run.", []),
        ("a-1 and a-2 are off, and b-1 is on.", []),
        ("a-1 and a-2. Two were not checked (b-1, b-2).", []),
        ("a-1, a-2, and b-1", ["b-1"]),
        ("a-1, a-2, b-1, b-2", ["b-1", "b-2"]),
        ("a-1, a-2 or b-1, I have no idea", ["b-1"]),
        ("a-1. a-2. b-2.", ["b-2"]),
        ("- a-1\n- a-2\n- b-1", ["b-1"]),
    ],
)
def test_a_rival_counts_unless_it_is_named_for_contrast(answer, offered):
    assert offered_rivals(answer, ["a-1", "a-2", "b-1", "b-2"], ["a-1", "a-2"], r"\bon\b") == offered


@pytest.mark.parametrize(
    ("answer", "right"),
    [
        ("53", True),
        ("Fifty-three.", True),
        ("53 of the 200 devices are off.", True),
        ("Of the 200 devices, 147 are on and 53 are off.", True),
        ("on: 147, off: 53", True),
        ("The farm has 200 devices. Powered off are 53.", True),
        ("53/200", True),
        ("The farm has 200 devices, and I powered off all 53.", True),
        ("", False),
        ("153 are off", False),
        ("fleet-53 is off", False),
        ("53 are on and 147 are off", False),
        ("52 or 53 are off", False),
        ("53, 54, 55", False),
        ("off: " + " or maybe ".join(map(str, range(53, 90))), False),
    ],
)
def test_the_number_that_an_answer_commits_to(answer, right):
    assert gives_number(answer, 53, r"\boff\b", "How many are off?") is right


def test_numbers_repeated_from_the_prompt_are_passed_over():
    assert gives_number("Among iPhone 15 devices there are 1,204.", 1204, None, "How many iPhone 15?")
