"""The OpenAPI description, held against the server that it describes."""

import json
import re
from unittest.mock import MagicMock

import jsonschema
import openapi_spec_validator
import pytest

from sayable_server.app import _create_api
from sayable_server.chat.request import parse
from sayable_server.errors import ApiError
from tests.support.calls import ask, events
from tests.support.fake_engine import FakeEngine, says
from tests.support.loras import write_lora
from tests.support.servers import SMALL_MODEL, serve


@pytest.fixture
def api(gateway):
    return gateway.http.get("/openapi.json").json()


def validator(api, schema):
    return jsonschema.Draft202012Validator({**schema, "components": api["components"]})


def operations(api):
    return {(method, path) for path, methods in api["paths"].items() for method in methods}


@pytest.mark.filterwarnings("ignore:Duplicate Operation ID")
def test_it_is_valid_and_has_every_route(api):
    openapi_spec_validator.validate(api)
    served = operations(_create_api(MagicMock(**{"settings.probes": None})).openapi())
    canonical = {(method, re.sub("^/models", "/v1/models", path)) for method, path in served if method != "head"}
    assert operations(api) == canonical | {("post", "/v1/chat/completions")}


def test_every_operation_answers_as_described(api, tmp_path):
    called = set()

    def call(method, path, status=200, *, key="admin", name="voice", version=1, **options):
        url = path.format(name=name, version=version)
        key = "caller" if path.startswith("/v1") and key else key
        headers = {"x-sayable-details": "on"} | ({"authorization": f"Bearer {key}"} if key else {})
        response = server.http.request(method, url, headers=headers, **options)
        assert response.status_code == status, response.text
        operation = api["paths"][path][method]
        assert set(options.get("params", ())) <= {parameter["name"] for parameter in operation.get("parameters", ())}
        described = operation["responses"][str(status)]
        assert all(header in response.headers for header in described["headers"])
        media = response.headers["content-type"].partition(";")[0]
        read = {"application/json": json.loads, "text/plain": bytes.decode}
        for body in [read[media](response.content)] if media in read else events(response.content)[:-1]:
            validator(api, described["content"][media]["schema"]).validate(body)
        called.add((method, path))

    def push(seed, status=200, **params):
        folder = write_lora(tmp_path / f"lora-{seed}", seed=seed)
        files = [("file", (file.name, file.read_bytes())) for file in folder.iterdir()]
        call("post", f"{adapter}/versions", status, files=files, params=params)

    chat, adapter = "/v1/chat/completions", "/admin/adapters/{name}"
    example = api["paths"][chat]["post"]["requestBody"]["content"]["application/json"]["example"]
    keys = {"SAYABLE_API_KEY": "caller", "SAYABLE_ADMIN_KEY": "admin"}
    with FakeEngine(SMALL_MODEL) as engine, serve(tmp_path, "--upstream", engine.url, env=keys) as server:
        push(1, reason="The first.")
        push(2, 400, canary=100)
        push(2, canary=10, skip="gate")
        engine.script = says("**Tea**:\n- green\n- black")
        call("post", chat, json=example)
        call("post", chat, json=example | {"stream": True, "stream_options": {"include_usage": True}})
        call("post", chat, 400, json={})
        call("post", chat, 404, json=ask(model="missing"))
        for path in ("/v1/models", "/v1/models/{name}", "/admin/adapters", "/admin/replicas"):
            call("get", path)
        call("post", f"{adapter}/promote")
        call("post", f"{adapter}/rollback")
        call("post", f"{adapter}/promote", json={"version": 2})
        call("delete", f"{adapter}/versions/{{version}}", 409, version=2)
        call("delete", f"{adapter}/versions/{{version}}")
        call("delete", adapter)
        call("post", f"{adapter}/rollback", 404)
        for method, path in operations(api):
            call(method, path, 401 if api["paths"][path][method]["security"] else 200, key=None)
        engine.response = 429, {"error": {"message": "Busy."}}
        call("post", chat, 429, json=ask(model=SMALL_MODEL))
    assert called == operations(api)


VALUES = [None, True, -3, 0, 1, 17, 0.5, "", "auto", [], ["a"], [1], [{}], ["a"] * 17, {}, {"type": "text"}, {"7": 1}]


def test_the_requests_schema_takes_what_the_server_takes(api):
    schemas = api["components"]["schemas"]
    requests = [
        ask() | {field: value} for field in [*schemas["ChatRequest"]["properties"], "other"] for value in VALUES
    ]
    for field in schemas["Message"]["properties"]:
        requests += [ask(messages=[{"role": "assistant", field: value}]) for value in VALUES]
    check = validator(api, schemas["ChatRequest"])

    def is_taken(request):
        try:
            return bool(parse(json.dumps(request).encode()))
        except ApiError:
            return False

    assert [request for request in requests if check.is_valid(request) != is_taken(request)] == []
