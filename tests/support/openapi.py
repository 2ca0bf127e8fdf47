"""Holds a stand-in's requests and replies against its vendor's OpenAPI file."""

import json
import re
from functools import cache

import yaml
from openapi_schema_validator import OAS30Validator, oas30_format_checker


@cache
def contract_at(path):
    text = path.read_text(encoding="utf-8")
    return Contract(json.loads(text) if path.suffix == ".json" else yaml.load(text, yaml.CSafeLoader))


class Contract:
    def __init__(self, document):
        self._document = document

    def problems(self, method, path, query, body, status, reply):
        """Return what the file does not allow of one exchange. `query` is a list of names and values."""
        route = self._route(path)
        if not (operation := route.get(method.lower())):
            return [f"{method} {path} is not in the API"]
        declared = map(self._resolved, [*route.get("parameters", ()), *operation.get("parameters", ())])
        problems = self._query_problems({one["name"]: one for one in declared if one["in"] == "query"}, query)
        if body is not None:
            problems += self._content_problems(operation.get("requestBody", {}), body)
            problems += self._unknown_fields(operation.get("requestBody", {}), body)
        if str(status) in operation["responses"]:
            problems += self._content_problems(operation["responses"][str(status)], reply)
        elif status < 400:
            problems.append(f"{status} is not one of its answers")
        return [f"{method} {path}: {problem}" for problem in problems]

    def _route(self, path):
        paths = self._document["paths"]
        fitting = [one for one in paths if re.fullmatch(re.sub(r"{.+?}", "[^/]+", one), path)]
        return paths[min(fitting, key=lambda one: one.count("{"))] if fitting else {}

    def _query_problems(self, declared, query):
        given = {name: [value for key, value in query if key == name] for name, _ in query}
        problems = [
            f"{name} is missing"
            for name, one in declared.items()
            if one.get("required") and name not in given
        ]
        for name, texts in given.items():
            if name not in declared:
                problems.append(f"{name} is not a parameter")
                continue
            # A query holds only text, which may stand for a number or a switch, alone or in a list.
            values = [
                json.loads(one) if re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?|true|false", one) else one
                for one in texts
            ]
            readings = [texts, values, *([texts[0], values[0]] if len(texts) == 1 else [])]
            problems += min((self._errors(declared[name]["schema"], one) for one in readings), key=len)
        return problems

    def _content_problems(self, holder, value):
        return self._errors(schema, value) if (schema := self._schema(holder)) else []

    def _unknown_fields(self, holder, body):
        """A schema allows any other field by default, and a server would ignore a misspelt one."""
        schema = self._resolved(self._schema(holder))
        if not isinstance(body, dict) or "properties" not in schema or schema.get("additionalProperties"):
            return []
        return [f"{name} is not a field" for name in body if name not in schema["properties"]]

    def _schema(self, holder):
        return self._resolved(holder).get("content", {}).get("application/json", {}).get("schema", {})

    def _errors(self, schema, value):
        whole = {"allOf": [schema], "components": self._document["components"]}
        found = OAS30Validator(whole, format_checker=oas30_format_checker).iter_errors(value)
        return [f"{error.json_path}: {error.message[:200]}" for error in found]

    def _resolved(self, node):
        while "$ref" in node:
            names, node = node["$ref"].split("/")[1:], self._document
            for name in names:
                node = node[name]
        return node
