"""Answers as Langfuse's OpenAPI file says, with the observations that its SDK 5.3 makes for an experiment."""

import base64
import json

from tests.support.platforms.stand_in import BROKEN, KEY, StandIn, iso

_ALWAYS = {"id", "traceId", "startTime", "endTime", "level", "environment"}
_ITEM_GROUPS = {
    "core": {*_ALWAYS, "experimentId", "experimentName", "experimentItemId"},
    "io": {"input", "output", "expectedOutput"},
    "itemMetadata": {"experimentItemMetadata"},
    "scores": {"scores"},
}
_PRICES = ("modelId", "inputPrice", "outputPrice", "totalPrice")
_OBSERVATION_GROUPS = {
    "core": {"id", "traceId", "startTime", "endTime", "projectId", "parentObservationId", "type", *_PRICES},
    "basic": {"name", "level", "statusMessage"},
    "io": {"input", "output"},
    "model": {"providedModelName"},
    "usage": {"usageDetails", "totalCost"},
}


def _selected(whole, groups, query):
    names = set().union(*(groups[name] for name in ("core", *query["fields"].split(","))))
    return {key: value for key, value in whole.items() if key in names}


class Langfuse(StandIn):
    type = "langfuse"
    spec = "langfuse.yaml"
    environment = (("LANGFUSE_PUBLIC_KEY", "public"), ("LANGFUSE_SECRET_KEY", KEY))
    header = ("Authorization", f"Basic {base64.b64encode(f'public:{KEY}'.encode()).decode()}")

    def routes(self):
        project = {"id": "p1", "name": "sums", "organization": {"id": "o1", "name": "Acme"}, "metadata": {}}
        return {
            "GET /api/public/projects": lambda _: {"data": [project]},
            "GET /api/public/v2/datasets": self._datasets,
            "GET /api/public/experiments": self._experiments,
            "GET /api/public/experiment-items": self._items,
            "GET /api/public/v2/observations": self._observations,
            "GET /api/public/v3/scores": self._scores,
        }

    def _paged(self, values, query, most=100, **meta):
        assert int(query.get("limit", 50)) <= most
        data, cursor = self.page(values, query.get("cursor"), query.get("limit", 50))
        return {"data": data, "meta": meta | ({"cursor": cursor} if cursor else {})}

    def _rows(self):
        return {f"{row.number:032x}": row for one in self.experiments for row in one.attempts()}

    def _datasets(self, query):
        page = int(query.get("page", 1))
        name = self.scopes[-page]
        dataset = {
            "id": f"id-of-{name}",
            "name": name,
            "projectId": "p1",
            "createdAt": iso(0),
            "updatedAt": iso(0),
        }
        dataset |= dict.fromkeys(("description", "metadata", "inputSchema", "expectedOutputSchema"))
        return {"data": [dataset], "meta": {"page": page, "limit": 1, "totalItems": 2, "totalPages": 2}}

    def _experiments(self, query):
        found = [
            {
                "id": one.id,
                "name": one.name,
                "description": None,
                "startTime": iso(one.start),
                "endTime": iso(max((row.start + 2 for row in one.attempts()), default=one.start)),
                "itemCount": len(one.rows),
                "datasetId": one.scope and f"id-of-{one.scope}",
                **({"metadata": one.metadata} if "metadata" in query.get("fields", "") else {}),
            }
            for one in self.newest()
        ]
        for key in {"id", "datasetId"} & query.keys():
            found = [one for one in found if one[key] in query[key].split(",")]
        return self._paged(found, query)

    def _items(self, query):
        one = self.experiment(query["experimentId"])
        items = [
            {
                "id": f"task-{row.number}",
                "traceId": f"{row.number:032x}",
                "startTime": iso(row.start),
                "endTime": iso(row.start + 2) if row.ended else None,
                "level": row.status or ("ERROR" if row.error else "DEFAULT"),
                "environment": "sdk-experiment",
                "experimentId": one.id,
                "experimentName": one.name,
                "experimentItemId": f"item-{row.n}",
                "input": json.dumps(row.input),
                "output": f"Error: {row.error}" if row.error else json.dumps(row.output),
                "expectedOutput": json.dumps(row.expected),
                "experimentItemMetadata": {"topic": "sums", "api_key": KEY},
                "scores": _scores_of(row)[:50],
            }
            for row in reversed(one.attempts())
        ]
        return self._paged([_selected(item, _ITEM_GROUPS, query) for item in items], query)

    def _scores(self, query):
        return self._paged(_scores_of(self._rows()[query["traceId"]]), query, limit=int(query["limit"]))

    def _observations(self, query):
        (condition,) = json.loads(query["filter"])
        assert [condition[key] for key in ("type", "column", "operator")] == [
            "stringOptions",
            "traceId",
            "any of",
        ]
        found = [one for key in condition["value"] for one in _trace(self._rows()[key])]
        return self._paged([_selected(one, _OBSERVATION_GROUPS, query) for one in found], query, 1000)


def _scores_of(row):
    return [
        {
            "id": f"{name}-{row.number}",
            "projectId": "p1",
            "name": name,
            "source": "API",
            "environment": "sdk-experiment",
            **dict.fromkeys(("timestamp", "createdAt", "updatedAt"), iso(row.start + 3)),
            "dataType": {bool: "BOOLEAN", float: "NUMERIC", str: "CATEGORICAL"}[type(value)],
            "value": value,
            "subject": {"kind": "observation", "id": f"task-{row.number}", "traceId": f"{row.number:032x}"},
        }
        for name, value in row.scores.items()
        if value != BROKEN
    ]


def _trace(row):
    def observation(name, kind, parent, start=0, error=None, **more):
        return {
            "id": f"{name}-{row.number}",
            "traceId": f"{row.number:032x}",
            "startTime": iso(row.start + start),
            "endTime": iso(row.start + start + 1),
            "projectId": "p1",
            "parentObservationId": parent and f"{parent}-{row.number}",
            "type": kind,
            "name": name,
            "level": "ERROR" if error else "DEFAULT",
            "statusMessage": error,
            **dict.fromkeys(_PRICES),
            **more,
        }

    trace = [observation("run", "SPAN", None), observation("task", "SPAN", "run", error=row.error)]
    if row.error:
        return trace
    usage = {"usageDetails": {"input": 20, "input_cached_tokens": 10, "output": 10, "total": 40}}
    said = json.dumps({"role": "assistant", "content": "Done"})
    return [
        *trace,
        observation(
            "chat",
            "GENERATION",
            "task",
            1,
            **usage,
            output=said,
            providedModelName="tiny",
            totalCost=row.cost or 0,
        ),
        observation("add", "TOOL", "task", input=f'{{"n": {row.n}}}', output="ok"),
        *(
            observation(name, "EVALUATOR", "run", 2, value)
            for name, value in row.scores.items()
            if value == BROKEN
        ),
        observation("judge", "GENERATION", "run", 2, **usage, totalCost=9),
    ]
