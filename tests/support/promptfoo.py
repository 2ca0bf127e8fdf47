"""Builds small files in promptfoo's layout."""


def assertion(name, passed=True, **fields):
    return {"pass": passed, "score": int(passed), "assertion": {"type": name}, **fields}


def row(description, *checks, prompt=0, provider="openai:chat:gpt-4o", label="v1", variables=None, **fields):
    checks = checks or (assertion("contains"),)
    return {
        "promptIdx": prompt,
        "provider": {"id": provider, "label": ""},
        "prompt": {"label": label, "raw": "rendered"},
        "testCase": {"description": description, "vars": variables or {"q": description}},
        "response": {"output": "hello", "tokenUsage": {"total": 10, "numRequests": 1}},
        "gradingResult": {"componentResults": list(checks), "tokensUsed": {"total": 999}},
        "success": all(check["pass"] for check in checks),
        "latencyMs": 200,
        "cost": 0.5,
        **fields,
    }


def file(*rows):
    return {
        "results": {"version": 3, "results": list(rows)},
        "config": {"description": "free text", "env": {"KEY": "secret"}},
    }
