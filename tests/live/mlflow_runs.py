"""Makes real evaluation runs on the server at MLFLOW_TRACKING_URI, with code scorers and no model.

Run it with the Python of an environment that has MLflow. The experiment `support-bot` gets two runs of one
dataset; `odd-runs` gets the kinds of run that are easy to misread.
"""

import contextlib
import time

import mlflow
from mlflow.entities import AssessmentSource, Feedback
from mlflow.genai.datasets import create_dataset
from mlflow.genai.scorers import scorer

# Longer than the previews in MLflow's search results, and alike until their last characters.
PREAMBLE = "Think it through, café style. " * 400
ROWS = [
    {
        "inputs": {"question": f"{PREAMBLE if n >= 6 else ''}What is {n} + {n}?"},
        "expectations": {"expected_response": str(2 * n)},
        "tags": {"parity": "odd" if n % 2 else "even"},
    }
    for n in range(8)
]


@scorer
def correct(outputs, expectations):
    wanted = expectations["expected_response"]
    return Feedback(value="yes" if outputs == wanted else "no", rationale=f"Wanted {wanted}, got {outputs}")


@scorer
def short(inputs, outputs):
    if inputs["question"].endswith("5?"):
        raise ValueError("the scorer broke")
    return len(outputs or "") < 3


@scorer
def closeness(outputs, expectations):
    return 1.0 if outputs == expectations["expected_response"] else 0.25


def model(cost, wrong=(), crash=(), limited_once=()):
    limited = set(limited_once)

    @mlflow.trace
    def predict(question):
        n = int(question[-2])
        if n in crash:
            raise RuntimeError("the model fell over")
        if n in limited:
            limited.remove(n)
            raise RuntimeError("429 Too Many Requests: rate limit")
        with mlflow.start_span("answer", span_type="LLM") as span:
            time.sleep(0.02)
            usage = {"input_tokens": 30, "output_tokens": 10, "total_tokens": 40}
            span.set_attribute("mlflow.chat.tokenUsage", usage)
            span.set_attribute(
                "mlflow.llm.cost", {"input_cost": 0.0, "output_cost": cost, "total_cost": cost}
            )
        return str(2 * n + (n in wrong))

    return predict


def evaluate(name, data, predict=None, scorers=(correct, short, closeness), **params):
    tags = {"mlflow.source.git.branch": "main", "mlflow.source.git.commit": f"commit-of-{name}"}
    with mlflow.start_run(run_name=name, tags=tags) as run:
        mlflow.log_params(params)
        mlflow.genai.evaluate(data=data, predict_fn=predict, scorers=list(scorers))
    return run.info.run_id


def two_runs():
    mlflow.set_experiment("support-bot")
    dataset = create_dataset("sums").merge_records(ROWS)
    evaluate("large", dataset, model(0.02, wrong=[1]), model="large", temperature=0)
    evaluate("small", dataset, model(0.005, wrong=[1, 2], crash=[3]), model="small", temperature=0)


def odd_runs():
    mlflow.set_experiment("odd-runs")
    rows = ROWS[:3]
    evaluate("given-outputs", [{**row, "outputs": "0"} for row in rows])
    nested = {"list": [1, 0.5, False, None, "", {}], "zero": 0}
    row = {"inputs": nested, "outputs": nested, "expectations": {"expected_facts": ["a", "b"]}}
    evaluate("nested", [row], scorers=[])
    evaluate("retried", rows, model(0.01, limited_once=[1]), [correct])

    first = evaluate("scored-once", rows, model(0.01, wrong=[1, 2]), [correct])
    traces = mlflow.search_traces(run_id=first, return_type="list")
    evaluate("scored-again", traces, scorers=[short])
    trace = next(one for one in traces if "2 + 2" in one.info.request_preview)
    mlflow.override_feedback(
        trace_id=trace.info.trace_id,
        assessment_id=trace.search_assessments("correct")[0].assessment_id,
        value="yes",
        rationale="Near enough",
        source=AssessmentSource("HUMAN", "reviewer"),
    )

    with contextlib.suppress(RuntimeError), mlflow.start_run(run_name="failed"):
        mlflow.genai.evaluate(data=rows, predict_fn=model(0.01), scorers=[correct])
        raise RuntimeError("the job fell over")
    with mlflow.start_run(run_name="training"):
        mlflow.log_metric("loss", 0.1)


if __name__ == "__main__":
    two_runs()
    odd_runs()
