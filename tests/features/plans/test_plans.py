"""Plans: made by the model, approved by the user, shown as headings, and taken up again."""

import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jupyter_agent import DataAnalysisAgent
from jupyter_agent.agent.events import PlanChanged
from jupyter_agent.agent.plan import Plan, PlanError, Step, edited, plan_from_json, written

from support.replies import Reply, call, calls, code, finished, plan, python

pytestmark = pytest.mark.kernel

THREE = plan("Load", "Compare", "Write up")


def outline(kernel):
    return [cell.source for cell in kernel.with_role("step")]


def stored(kernel, index=-1):
    return kernel.with_role("prompt")[index].metadata.jupyter_agent["plan"]


def statuses(kernel, index=-1):
    return [step["status"] for step in stored(kernel, index)["steps"]]


def test_steps_become_headings_and_the_plan_is_kept_with_the_prompt(kernel, model):
    model.script(
        calls(THREE, python("a = 1")),
        calls(finished(1, "It is loaded."), python("b = a + 1")),
        calls(finished(2)),
        "It rose.",
    )
    ran = kernel.ask("Find out why churn rose.")
    assert outline(kernel) == ["### Load", "a = 1", "### Compare", "b = a + 1", "### Write up"]
    assert (stored(kernel)["status"], statuses(kernel)) == ("done", ["done"] * 3)
    assert "plan: 3 of 3 done" in ran.text
    assert "[done] Load · It is loaded." in ran.text
    assert "plan" in model.offered(0)
    assert "think" in set(model.offered(1)) - set(model.offered(0))
    assert "[done] Compare" in kernel.run(kernel.cells[0]).text
    assert len(model.requests) == 4
    kernel.run("%agent undo")
    assert outline(kernel) == []


def test_a_simple_question_pays_only_for_the_names(kernel, model):
    model.script("Basic.")
    kernel.ask("Which plan has the most subscribers?")
    assert list(model.offered()) == ["python", "chart", "load_data", "more_tools"]
    assert "plan think" in model.offered()["more_tools"]["description"]
    assert len(model.requests) == 1


def test_a_model_that_reasons_is_not_offered_think(kernel, model):
    model.script(calls(plan("Look"), reasoning="Hm."), calls(call("think", thought="So.")), "Done.")
    kernel.ask("Investigate.")
    assert "think" not in model.offered(1)
    assert model.results()[-1] == "Noted."


@pytest.mark.parametrize(
    ("steps", "fault"),
    [
        ([{"id": "a", "description": "A", "depends_on": ["a"]}], "circle: a → a"),
        (
            [
                {"id": 1, "description": "A", "depends_on": [2]},
                {"id": 2, "description": "B", "depends_on": [1]},
            ],
            "circle",
        ),
        ([{"id": "a", "description": "A", "depends_on": ["b"]}], "b, which is not in the plan"),
        ([{"id": "a"}], "needs a description"),
        ([{"id": "a b", "description": "A"}], "one word"),
        ([{"id": "a", "description": "A"}] * 2, "same id"),
        ([{"id": n, "description": "A"} for n in range(41)], "40 steps at most"),
        ([], "no plan yet"),
    ],
)
def test_a_bad_plan_is_refused(model, steps, fault):
    model.script(calls(call("plan", steps=steps)), "No plan.")
    events = list(DataAnalysisAgent().stream("Go."))
    assert fault in model.results()[-1]
    assert not any(isinstance(event, PlanChanged) for event in events)


def test_a_failed_step_blocks_those_that_rest_on_it_until_it_is_fixed(model):
    free = {"id": "x", "description": "Aside"}
    model.script(
        calls(plan("Load", "Compare", "Write up", free)),
        calls(finished(1, "No file.", "failed")),
        calls(finished(2)),
        calls(finished("x"), finished(1, status="pending")),
        "Given up.",
        "Given up.",
    )
    plans = [e.plan for e in DataAnalysisAgent().stream("Go.") if isinstance(e, PlanChanged)]
    assert [step.status for step in plans[1].steps] == ["failed", "blocked", "blocked", "running"]
    assert "Step 2 waits for 1" in model.results(3)[-1]
    assert plans[2].status == "failed"
    assert [step.status for step in plans[3].steps] == ["running", "pending", "pending", "skipped"]
    assert "These steps of the plan are open: 2, 3" in model.sent()
    assert plans[-1].status == "unfinished"


def test_in_plan_mode_nothing_runs_before_approval_and_the_users_edit_counts(kernel, model):
    model.script(code("early = 1"), calls(THREE, python("a = 1")), calls(finished(1)), "Done.")
    circle = ["e", "1. Load (after 1)", ""]
    typed = [*circle, "e", "1. Load", "   expect: a frame", "- Check <b>it</b>", ""]
    ran = kernel.run("%%agent --mode plan\nWhy?", typed=typed)
    prompts = [m["content"]["prompt"] for m in ran.messages if m["msg_type"] == "input_request"]
    assert prompts == []  # The runner has nobody to ask.
    assert "early" not in kernel.value("dir()")
    assert outline(kernel) == []
    assert "was not approved, so nothing ran" in kernel.sources("answer")[0]
    assert "2. Compare (after 1)" in kernel.sources("answer")[0]
    model.script(code("late = 1"), "No.", "No.")
    kernel.ask("Continue", "--mode plan")
    assert "Not run. Start with the plan tool" in model.results()[-1]

    model.lines.clear()
    model.script(calls(THREE, python("a = 1")), calls(finished(1)), "Done.")
    ran = kernel.execute("%%agent --mode plan\nWhy?", {"cellId": "other"}, typed=typed)
    prompts = [m["content"]["prompt"] for m in ran.messages if m["msg_type"] == "input_request"]
    assert "3. Write up (after 2)" in prompts[0]
    assert "circle: 1 → 1. Edit it again." in prompts[3]
    assert "The user changed the plan" in model.sent()
    assert "4. Check <b>it</b>" in model.sent()
    assert "plan: 1 of 2 done, 1 skipped" in ran.text
    assert "<b>it" not in str([o["data"].get("text/markdown") for o in ran.outputs if "data" in o])


def test_a_step_that_nothing_was_run_for_is_not_ticked(kernel, model):
    ticks = call("plan", steps=[{"id": n, "status": "done"} for n in "123"])
    model.script(
        calls(plan("Load", "Compare", "Test"), python("a = 1"), python("1 / 0")),
        calls(ticks),
        "All done.",
    )
    ran = kernel.ask("Find out why churn rose.")
    assert statuses(kernel) == ["done", "skipped", "skipped"]
    assert "[skipped] Compare · Nothing was run for this step." in ran.text


def test_refreshing_a_planned_prompt_asks_for_no_plan_and_keeps_its_headings(kernel, model):
    model.script(calls(plan("Count"), python("n = 2")), "Counted.", "Counted anew.")
    kernel.ask("Count.", "--mode plan --approve none")
    assert "approv" not in model.sent()
    kernel.cells[0].source = kernel.cells[0].source.replace("--approve none", "--refresh")
    assert kernel.run(kernel.cells[0]).ok
    assert (outline(kernel), kernel.sources("answer")) == (
        ["### Count", "n = 2"],
        ["Counted anew."],
    )


def test_a_rejected_plan_goes_back_with_the_users_reason_and_a_revision_is_asked_about(
    kernel, model
):
    more = call("plan", steps=[{"id": "9", "description": "Delete it all"}])
    model.script(calls(THREE), calls(plan("Only look")), calls(more), "Done.")
    ran = kernel.execute("%%agent --mode plan\nWhy?", {"cellId": "c"}, typed=["shorter", "y", "n"])
    assert "The reason: shorter" in model.results()[0]
    assert "Keep to the approved one" in model.results()[2]
    assert "plan: 0 of 1 done, 1 skipped" in ran.text


@pytest.mark.parametrize("restarts", [False, True])
def test_a_stopped_plan_is_continued(kernel, model, restarts):
    model.script(calls(THREE, python("a = 1")), calls(finished(1, "Got a.")))
    model.script(Reply("Late", hold=threading.Event()))
    ran = kernel.ask("Go.", when=(model.waiting.is_set, kernel.manager.interrupt_kernel))
    assert 'ask "Continue the plan"' in ran.text
    assert statuses(kernel) == ["done", "pending", "pending"]
    if restarts:
        registry = "get_ipython().magics_manager.registry"
        kernel.execute(f"del {registry}['AgentMagics'].__dict__['_conversation']")
    model.script("Four.", calls(python("b = 2"), finished(2)), "It rose.")
    kernel.ask("What is two and two?")
    assert "An unfinished plan" in model.sent()
    kernel.ask("Continue the plan.")
    assert "result: Got a." in model.sent()
    assert statuses(kernel) == ["done"] * 3
    assert outline(kernel)[2:] == ["### Compare", "b = 2", "### Write up"]
    assert "### Load" not in str(model.requests[-1]["messages"])
    asked = len(model.requests)
    assert kernel.run(kernel.cells[0]).ok
    assert len(model.requests) == asked


def test_continuing_keeps_the_flags_and_a_later_go_on_is_about_something_else(kernel, model):
    model.script(calls(plan("Count", "Report"), python("a = 41\na + 1")), "Half.")
    kernel.ask("Go.", "--into out --returns int --max-steps 1")
    model.script(calls(finished(1)), "42")
    assert kernel.ask("Continue", "--max-steps 3").ok
    assert kernel.value("out") == "42"
    model.script(calls(THREE, python("b = 1")), "Half.", "Shall I go on?", "I did.")
    kernel.ask("More.", "--max-steps 1")
    kernel.ask("Tell a story.")
    assert "plan:" not in kernel.ask("Go on.").text


def test_nothing_shows_as_done_that_was_not(kernel, model):
    anew = call("plan", steps=[{"id": "1", "description": "Another task"}])
    model.script(calls(plan("Fit"), finished(1, "Fitted."), anew, python("1 / 0")), "I could not.")
    assert "[failed] Another task\n" in kernel.ask("Go.").text


def test_a_plan_made_in_the_open_is_not_sent_under_schema(kernel, model):
    model.script(calls(THREE, python("a = 1"), finished(1, "Ostrava leads.")), "No.", "No.", "No.")
    kernel.ask("Go.")
    assert "keeps it back" in kernel.ask("Continue", "--privacy schema").text
    assert "Ostrava" not in model.sent()


words = st.text("abc .(),:-é", min_size=1).map(lambda text: " ".join(f"x{text}y".split()))


@given(st.lists(st.tuples(words, words, st.sets(st.integers(0, 5))), min_size=1, max_size=6))
def test_a_plan_survives_being_shown_and_being_stored(parts):
    made = Plan().with_steps(
        Step(str(n), text, tuple(str(o) for o in after if o < n), ("python",), expected)
        for n, (text, expected, after) in enumerate(parts)
    )
    assert edited(made, written(made)) == made == plan_from_json(made.to_json())


def test_deleting_a_step_frees_those_after_it():
    made = Plan().with_steps([Step("1", "A"), Step("2", "B", ("1",))])
    assert edited(made, "2. B (after 1)").steps == (Step("2", "B"),)
    wordy = edited(made, "1. Compare (after the rise)\n   by tier\n2. B (after 1)")
    assert [s.description for s in wordy.steps] == ["Compare (after the rise) by tier", "B"]
    assert edited(made, "1. Churn (after the rise)").steps == (Step("1", "Churn (after the rise)"),)
    with pytest.raises(PlanError, match="no steps"):
        edited(made, " ")
    assert plan_from_json({"steps": [3]}) == plan_from_json("text") == Plan()
