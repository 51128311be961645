"""Run by a peer's Python, in the data's folder: `answering.py JOB.json`.

It asks the job's question with the peer's default limits, and writes the outcome beside the job.
"""

import json
import os
import runpy
import signal
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

Ask = Callable[[str], object]
LIBRARIES = ("pandas", "numpy", "scipy", "sklearn", "statsmodels", "matplotlib")


class OutOfTime(BaseException):
    """No Exception, which the agents would catch and retry."""


def smolagents(job: dict[str, Any], frame: Any) -> Ask:
    from smolagents import CodeAgent, OpenAIModel

    model = OpenAIModel(job["model"], api_base=job["url"], **_options(job))
    _ = model.client.chat.completions  # Imported on first use.
    allowed = [f"{library}.*" for library in LIBRARIES]
    agent = CodeAgent([], model, additional_authorized_imports=allowed)

    def ask(prompt: str) -> object:
        result = agent.run(prompt, additional_args={"df": frame}, return_full_result=True)
        if result.state != "success":
            job["warnings"].append(f"It ended with: {result.state}.")
        return result.output

    return ask


def pandasai(job: dict[str, Any], frame: Any) -> Ask:
    import openai.resources.chat  # noqa: F401  LiteLLM would import it on the clock.
    import pandasai as pai
    from pandasai_litellm import LiteLLM

    model = LiteLLM(f"openai/{job['model']}", api_base=job["url"], **_options(job))
    pai.config.set({"llm": model, "verbose": True})
    agent = pai.Agent(pai.DataFrame(frame))

    def ask(prompt: str) -> object:
        response = agent.chat(prompt)
        if response.error:
            raise RuntimeError(response.error.strip().splitlines()[-1])
        return "A chart." if response.type == "chart" else response.value

    return ask


def _options(job: dict[str, Any]) -> dict[str, Any]:
    """A small model has thinking off, as it has for our agent."""
    no_thinking = {"extra_body": {"chat_template_kwargs": {"enable_thinking": False}}}
    return no_thinking if job["is_small"] else {}


def _out_of_time(*_: object) -> None:
    raise OutOfTime("No answer in the time allowed.")


def main(path: Path) -> None:
    os.environ["MPLBACKEND"] = "agg"
    job = json.loads(path.read_text())
    runpy.run_path(job["meter"])["install"](job["log"])
    loaded: dict[str, Any] = {}
    exec(job["loading"], loaded)
    start = {"smolagents": smolagents, "pandasai": pandasai}[job["peer"]]
    ask = start(job, loaded["df"])
    signal.signal(signal.SIGALRM, _out_of_time)
    answer, job["warnings"], began = "", [], time.time()
    signal.alarm(job["seconds"])
    try:
        answer = str(ask(job["prompt"]))
    except (Exception, OutOfTime) as error:
        traceback.print_exc()
        job["warnings"].append(f"{type(error).__name__}: {error}"[:300])
    signal.alarm(0)
    result = {"answer": answer, "warnings": job["warnings"], "began": began, "ended": time.time()}
    path.with_name("result.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
    sys.stdout.flush()
    os._exit(0)  # A step that ran out of time may still hold a thread.
