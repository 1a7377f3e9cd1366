"""Provider-specific responses of OpenAI-compatible endpoints, replayed on loopback."""

import json
import os
import ssl
import subprocess
import time

import pytest
from mock_llm_server import MockLlmServer, create_completion
from support import fill_rows, generate_word, mask_cells


class Geography:
    """A table whose `capital` column only the LLM can fill."""

    def __init__(self, rng, row_count=70, missing_count=14):
        self.capitals = {generate_word(rng): generate_word(rng) for _ in range(row_count)}
        self.rows = [{"country": key, "capital": value} for key, value in self.capitals.items()]
        self.expected = mask_cells(
            self.rows, "capital", rng.sample(range(row_count), missing_count)
        )

    def get_answer(self, request):
        return next(value for key, value in self.capitals.items() if key in request["question"])


@pytest.fixture
def table(rng):
    return Geography(rng)


def create_error(status, message, **fields):
    return status, json.dumps({"error": {"message": message, **fields}}), {}


PROMPT_ERRORS = {
    "content filter": create_error(400, "The response was filtered.", code="content_filter"),
    "moderation": create_error(403, "Your input was flagged."),
    "context overflow": create_error(400, "Reduce the length.", code="context_length_exceeded"),
    "llama.cpp context overflow": create_error(500, "No.", type="exceed_context_size_error"),
    "payload size": (413, "<h1>413</h1>", {}),
    "unknown code": create_error(400, "Inspection failed.", code="data_inspection_failed"),
}


@pytest.mark.parametrize("name", PROMPT_ERRORS)
def test_rejected_prompt_leaves_only_its_cell_missing(table, name):
    rejected_row = min(table.expected)

    def respond(request):
        if table.rows[rejected_row]["country"] in request["question"]:
            return PROMPT_ERRORS[name]
        return table.get_answer(request)

    with MockLlmServer(respond) as llm:
        for _ in range(2):  # In the second run, the rejected prompt is the only request.
            result = fill_rows(table.rows, *llm.options)
            assert result.get_cells("capital", table.expected) == table.expected | {
                rejected_row: ""
            }
            assert "rejected 1 of" in result.summary


def test_rejection_of_every_prompt_stops_the_requests(table):
    rows = [{"country": country} for country in table.capitals]
    with MockLlmServer(lambda _: create_error(400, "API key not valid.")) as llm:
        result = fill_rows(
            rows, *llm.options, "--column", "capital", "--llm-concurrency", 1, status=1
        )
    assert "API key not valid" in result.summary
    assert len(llm.requests) < 12


EXHAUSTED_LIMIT_RESPONSES = {
    "HTTP 400": create_error(400, "max_tokens or model output limit was reached."),
    "null content": create_completion(None, "length"),
    "open tag": create_completion("\n<think>The country", "length"),
    "tag in the template": create_completion("The user asks for the", "length"),
    "thinking part": create_completion([{"type": "thinking", "thinking": []}], "length"),
}


@pytest.mark.parametrize("context_size", [1000, 4096, 100_000])
@pytest.mark.parametrize("name", EXHAUSTED_LIMIT_RESPONSES)
def test_reasoning_model_gets_a_token_limit_that_fits_the_context(table, name, context_size):
    def respond(request):
        if request["max_tokens"] + 150 > context_size:
            return create_error(400, "'max_tokens' or 'max_completion_tokens' is too large.")
        if request["max_tokens"] < 300:
            return EXHAUSTED_LIMIT_RESPONSES[name]
        return "Done.</think>" + table.get_answer(request)

    with MockLlmServer(respond) as llm:
        result = fill_rows(table.rows, *llm.options, "--llm-concurrency", 1)
    assert result.get_cells("capital", table.expected) == table.expected
    assert sum(request["max_tokens"] < 300 for request in llm.requests) == 1


def test_model_that_never_stops_gets_few_long_completions(table):
    with MockLlmServer(lambda _: create_completion("and so on", "length")) as llm:
        fill_rows(table.rows, *llm.options, "--llm-concurrency", 1, status=1)
    assert sum(request["max_tokens"] > 300 for request in llm.requests) == 3


def test_list_content_yields_its_text_parts(table):
    def respond(request):
        answer = table.get_answer(request)
        parts = [{"type": "text", "text": text} for text in (answer[:3], answer[3:])]
        return create_completion([{"type": "thinking", "thinking": [], "text": "Hm."}, *parts])

    with MockLlmServer(respond) as llm:
        assert (
            fill_rows(table.rows, *llm.options).get_cells("capital", table.expected)
            == table.expected
        )


def test_retry_delay_in_the_body_is_respected(table):
    request_times = []

    def respond(request):
        request_times.append(time.monotonic())
        if len(request_times) > 5:  # More retries than exponential backoff allows.
            return table.get_answer(request)
        return 429, json.dumps([{"error": {"details": [{}, {"retryDelay": "0.05s"}]}}]), {}

    with MockLlmServer(respond) as llm:
        result = fill_rows(table.rows, *llm.options, "--llm-concurrency", 1)
    assert result.get_cells("capital", table.expected) == table.expected
    assert request_times[5] - request_times[0] >= 0.25


@pytest.mark.parametrize("message", ["Unrecognized request argument: {}", "Bad request."])
@pytest.mark.parametrize("parameter", ["chat_template_kwargs", "reasoning_effort"])
def test_parameter_that_a_local_gateway_rejects_is_omitted(table, parameter, message):
    def respond(request):
        if parameter in request:
            return create_error(400, message.format(parameter))
        return table.get_answer(request)

    with MockLlmServer(respond) as llm:
        assert (
            fill_rows(table.rows, *llm.options).get_cells("capital", table.expected)
            == table.expected
        )
    assert parameter in llm.requests[0]


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "CURL_CA_BUNDLE"])
def test_private_certificate_is_trusted_only_if_configured(table, variable):
    command = "openssl req -x509 -newkey ed25519 -nodes -keyout key.pem -out cert.pem -days 1"
    command += " -subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(command.split(), check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert.pem", "key.pem")
    environment = os.environ | {"SSL_CERT_FILE": "", "CURL_CA_BUNDLE": ""}
    with MockLlmServer(table.get_answer, context) as llm:
        summary = fill_rows(table.rows, *llm.options, status=1, env=environment).summary
        assert "TLS certificate" in summary
        assert "SSL_CERT_FILE" in summary
        assert llm.requests == []
        result = fill_rows(table.rows, *llm.options, env=environment | {variable: "cert.pem"})
    assert result.get_cells("capital", table.expected) == table.expected
