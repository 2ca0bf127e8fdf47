"""Secrets are removed from a run's configuration, by name and by value."""

import pytest

from storage.formats.common.secret_filter import without_secrets
from storage.formats.common.traces import RawStep, trace_of
from storage.sources.mlflow import records, wire

KEPT = {
    "model": "small",
    "max_tokens": "5",
    "tokenizer": "bpe",
    "monkey": "1",
    "author": "amy",
    "eos_token": "</s>",
}
SECRETS = [
    *(
        (name, "hunter2")
        for name in (
            *("cookie", "auth", "bearer", "connection_string", "sig", "keys", "openaiKey", "Authorisation"),
            *("signing_key", "api_key_2", "apikey_prod", "passwphrase", "hf_token", "headers"),
        )
    ),
]


@pytest.mark.parametrize(("name", "value"), SECRETS)
def test_a_secret_is_dropped_at_any_depth_and_from_mlflow(name, value):
    config = {**KEPT, name: value}
    assert without_secrets({"outer": (config,), 7: config}) == {"outer": [KEPT], 7: KEPT}
    params = tuple(wire.Pair(*pair) for pair in config.items())
    run = wire.Run(wire.RunInfo("id", "1", "FINISHED"), wire.RunData(params))
    assert records.labels(run, "experiment", "http://127.0.0.1")["config"] == KEPT


def test_a_secret_inside_a_value_is_removed():
    config = {
        "a": f"use sk-{'x' * 20}",
        "b": "https://me@host/?v=1&sig=hunter2",
        "c": ["-v", "token=hunter2"],
        "db": "postgres://me:hun@ter2@db/x",
        "client": "{'model': 'm', 'api_key': 'hunter 2'}",
    }
    assert without_secrets(config) == {
        "a": "use …",
        "b": "https://host/?v=1",
        "c": ["-v", "token=…"],
        "db": "postgres://db/x",
        "client": "{'model': 'm', 'api_key': …}",
    }


KEYS = [
    *(start + "x" * 30 for start in ("sk-", "hf_", "gsk_", "ghp_", "lsv2_", "xoxb-", "AIza", "Bearer ")),
    *("AKIA" + "Z" * 16, f"eyJ{'x' * 10}.{'x' * 10}"),
    *(f"{name}=x" for name in ("SECRET", "paſſword", "Authorization", "API-Key", "token")),
]


@pytest.mark.parametrize("key", KEYS)
def test_each_shape_of_key_is_cut_from_a_text_and_from_a_step(key):
    assert without_secrets(f"use {key}").endswith("…")
    for value in (key, {"note": key}, [key], {"cookie": "xx"}, {"a": {"cookie": "xx"}}, [{"cookie": "xx"}]):
        (step,) = trace_of([RawStep("tool", input=value)])["steps"]
        assert not {"x", "Z"} & set(step.input)


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("Authorization: Token hunter2", "Authorization: …"),
        ("password: correct horse\nmodel: m", "password: …\nmodel: m"),
        ('{"api_key": [\n"k1",\n"k2"], "model": "m"}', '{"api_key": …, "model": "m"}'),
        ('{"secret": {\n"value": "k1"}, "model": "m"}', '{"secret": …, "model": "m"}'),
        ('{"secret": {\n"a": {"b": ["k1"]},\n"c": "k2"}, "model": "m"}', '{"secret": …, "model": "m"}'),
        ("{'api_key': [\n['k]1'],\n['k2']], 'token': [[\n3]], 'n': 1}", "{'api_key': …, 'token': …, 'n': 1}"),
        ('{"secret": {\n"a": ["k1"],\n"cut": "k2', '{"secret": …'),
        (r'{"password": "a\"b", "model": "m"}', '{"password": …, "model": "m"}'),
    ],
)
def test_a_secret_of_several_words_is_removed_whole(text, kept):
    assert without_secrets(text) == kept
