"""`--critic`: a review in a fresh context, for a bounded number of rounds."""

import pytest

from support.replies import code, error

DATA = "import pandas as pd\nsales = pd.DataFrame({'town': ['Ostrava', 'Brno'], 'n': [41, 59]})"


def test_work_that_is_sent_back_is_fixed_and_reviewed_again(kernel, model):
    kernel.run(DATA)
    model.script(
        code("sales.n[:1].sum()", text="Trust me."),
        "The total is 41.",
        "**REVISE:** The slice drops Brno; it should be 777.",
        code("sales.n.sum()"),
        "The total is 100, not 777.",
        "The total is 100.",
        "APPROVE",
    )
    ran = kernel.ask("What is the total?", "--critic")
    review = model.requests[2]
    assert [m["role"] for m in review["messages"]] == ["system", "user"]
    assert "tools" not in review
    for part in ("What is the total?", "sales.n[:1].sum()", "The total is 41.", "town"):
        assert part in model.sent(2)
    assert "Trust me" not in model.sent(2)
    assert "The slice drops Brno" in model.sent(3)
    assert "numbers of your answer: 777" in model.sent(5)  # The critic's word is no evidence.
    assert "The slice drops" not in model.sent(6)
    assert "The critic sent the work back: The slice drops Brno" in ran.text
    assert "The critic approved." in ran.text
    assert len(kernel.sources("answer")) == 1


def test_rounds_are_bounded_and_the_last_objection_stays_as_a_warning(kernel, model):
    model.script(*["It is so.", "I can't approve. REVISE\nNo evidence."] * 3)
    assert kernel.ask("Why?", "--critic").ok
    assert len(model.requests) == 6
    assert "The critic still objects" in kernel.run(kernel.cells[0]).text


def test_a_critic_that_fails_costs_no_answer(kernel, model):
    model.script("It is so.", error(400, "Nope."))
    ran = kernel.ask("Why?", "--critic")
    assert "could not review" in ran.text
    assert kernel.sources("answer") == ["It is so."]


def test_with_no_steps_left_it_only_warns(kernel, model):
    model.script(code("1"), "It is so.", "REVISE: Wrong filter.")
    assert "still objects: Wrong filter." in kernel.ask("Why?", "--critic --max-steps 1").text


def test_the_critic_is_behind_the_privacy_level_too(kernel, model):
    kernel.run(DATA)
    model.script(code("print(sales)"), "Seen.", "REVISE: Ostrava is missing.", "Seen.", "APPROVE")
    kernel.ask("Look.", "--critic")
    model.script(code("top = sales.town[0]\nprint(top)"), "It is {{top}}.", "Approved.")
    kernel.ask("Which is first?", "--critic --privacy schema")
    assert "top = sales.town[0]" in model.sent()
    assert not [n for n in (-3, -2, -1) if "Ostrava" in model.sent(n)]
    assert kernel.sources("answer")[-1] == "It is Ostrava."


@pytest.mark.parametrize(
    ("verdict", "approves"),
    [
        ("I checked the join and found no mistakes. APPROVE", True),
        ("**Verdict:** Approved - it holds.", True),
        ("Approve? No. The join multiplies rows.", False),
        ("I can't APPROVE", False),
        ("Approved orders were left out.", False),
    ],
)
def test_the_verdict_is_read_as_it_is_meant(kernel, model, verdict, approves):
    model.script("It is so.", verdict, "It is so.", "APPROVE")
    assert ("sent the work back" not in kernel.ask("Why?", "--critic").text) == approves
