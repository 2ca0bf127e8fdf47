"""Runs experiments with Phoenix's own client. conftest.py runs this in Phoenix's environment."""

import os
import sys
import time
from datetime import UTC, datetime

from phoenix.client import Client
from phoenix.otel import register

client = Client()
# While a task runs, the client sends the spans of every tracer to the experiment's project.
tracer = register(endpoint=f"{os.environ['PHOENIX_ENDPOINT']}/v1/traces", verbose=False).get_tracer("task")


def create(name):
    return client.datasets.create_dataset(
        name=name,
        inputs=[{"n": n, "question": f"What is {n} + {n}?"} for n in range(8)],
        outputs=[{"answer": str(2 * n)} for n in range(8)],
    )


def task_of(model, wrong=(), crashes=()):
    def task(input):
        n = input["n"]
        if n in crashes:
            raise RuntimeError("the model fell over")
        answer = str(2 * n + (n in wrong))
        steps = {
            "search": {
                "openinference.span.kind": "RETRIEVER",
                "retrieval.documents.0.document.content": "Sums",
            },
            "add": {
                "openinference.span.kind": "TOOL",
                "input.value": f'{{"n": {n}}}',
                "output.value": answer,
            },
            "chat": {
                "openinference.span.kind": "LLM",
                "llm.model_name": model,
                "llm.token_count.prompt": 30,
                "llm.token_count.completion": 10,
                "llm.output_messages.0.message.content": answer,
            },
        }
        for name, attributes in steps.items():
            with tracer.start_as_current_span(name, attributes=attributes):
                time.sleep(0.007)
        return answer

    return task


def correct(output, expected):
    return output == expected["answer"]


def closeness(output, expected):
    return 1.0 if output == expected["answer"] else 0.5


def short(input, output):
    if input["n"] == 5:
        raise ValueError("the scorer broke")
    return {"label": "pass", "explanation": "It is short"}


def polite(input):
    return input["n"] > 1


def run(dataset, name, task, evaluators=(correct, closeness, short), **more):
    metadata = {"model": name, "api_key": "hunter2", "branch": "main", "commit": f"commit-of-{name}"}
    client.experiments.run_experiment(
        dataset=dataset,
        task=task,
        evaluators=list(evaluators),
        experiment_name=name,
        experiment_metadata=metadata,
        retries=0,
        print_summary=False,
        **more,
    )


def history():
    sums, odd = create("sums"), create("odd")
    run(sums, "large", task_of("large", wrong=[6]))
    run(sums, "small", task_of("small", wrong=[2, 6], crashes=[3]))
    run(odd, "repeated", task_of("large"), [correct], repetitions=2)
    client.experiments.create(dataset_id=odd.id, experiment_name="empty")
    half = client.experiments.create(dataset_id=odd.id, experiment_name="half")
    now = datetime.now(UTC)
    example = odd.examples[0]
    client.experiments.log_run(
        experiment_id=half["id"],
        dataset_example_id=example.get("node_id", example["id"]),
        output="0",
        start_time=now,
        end_time=now,
    )
    run(create("nightly"), "monday", task_of("large"), [correct])


def tuesday():
    run(client.datasets.get_dataset(dataset="nightly"), "tuesday", task_of("large"), [correct])


def score_later():
    dataset = client.datasets.get_dataset(dataset="nightly")
    (found,) = [one for one in client.experiments.list(dataset_id=dataset.id) if one["name"] == "tuesday"]
    experiment = client.experiments.get_experiment(experiment_id=found["id"])
    client.experiments.evaluate_experiment(experiment=experiment, evaluators=[polite], print_summary=False)


{"history": history, "tuesday": tuesday, "score_later": score_later}[sys.argv[1]]()
