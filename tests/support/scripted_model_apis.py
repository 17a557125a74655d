"""The providers' wire formats, as far as the agents use them. A streamed reply is a list of server-sent events."""

import json
import time
import uuid
from urllib.parse import urlsplit

INPUT_TOKENS, OUTPUT_TOKENS = 1000, 50  # of every reply
LIMIT_LASTS = 3600
RETRY_AFTER = {"Retry-After": str(LIMIT_LASTS)}


def _new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex}"


def _reset_time():
    return int(time.time()) + LIMIT_LASTS


def _data(**fields):
    return f"data: {json.dumps(fields)}"


def _event(name, **fields):
    return f"event: {name}\n{_data(type=name, **fields)}"


class AnthropicMessages:
    conversation = "messages"

    def tools(self, request):
        return [tool["name"] for tool in request.get("tools", [])]

    def text(self, text):
        return self._stream({"type": "text", "text": ""}, {"type": "text_delta", "text": text}, "end_turn")

    def call(self, name, arguments):
        block = {"type": "tool_use", "id": _new_id("toolu"), "name": name, "input": {}}
        return self._stream(block, {"type": "input_json_delta", "partial_json": json.dumps(arguments)}, "tool_use")

    def whole_reply(self, text):
        return self._message([{"type": "text", "text": text}], "end_turn")

    def unauthorized(self):
        return self._error("authentication_error", "invalid x-api-key"), {}

    def usage_limit(self):
        limit = {"status": "rejected", "reset": str(_reset_time()), "representative-claim": "five_hour"}
        headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in limit.items()}
        return self._error("rate_limit_error", "Rate limit exceeded"), headers | RETRY_AFTER

    def _stream(self, block, delta, stop_reason):
        return [
            _event("message_start", message=self._message([], None)),
            _event("content_block_start", index=0, content_block=block),
            _event("content_block_delta", index=0, delta=delta),
            _event("content_block_stop", index=0),
            _event("message_delta", delta={"stop_reason": stop_reason}, usage={"output_tokens": OUTPUT_TOKENS}),
            _event("message_stop"),
        ]

    def _message(self, content, stop_reason):
        return {
            "id": _new_id("msg"),
            "type": "message",
            "role": "assistant",
            "model": "scripted",
            "content": content,
            "stop_reason": stop_reason,
            "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": 1},
        }

    def _error(self, kind, message):
        return {"type": "error", "error": {"type": kind, "message": message}}


class OpenAI:
    def unauthorized(self):
        return self._error("invalid_api_key", "Incorrect API key provided"), {}

    def _error(self, kind, message, **details):
        return {"error": {"type": kind, "code": kind, "message": message, **details}}


class OpenAIResponses(OpenAI):
    conversation = "input"

    def tools(self, request):
        """A tool in a namespace is named NAMESPACE/TOOL."""
        names = []
        for tool in request.get("tools", []):
            if tool["type"] == "namespace":
                names += [f"{tool['name']}/{member['name']}" for member in tool["tools"]]
            else:
                names.append(tool.get("name", tool["type"]))
        return names

    def text(self, text):
        item = {"type": "message", "id": _new_id("msg"), "role": "assistant", "content": []}
        return self._stream(
            _event("response.output_item.added", output_index=0, item=item),
            _event("response.output_text.delta", output_index=0, content_index=0, item_id=item["id"], delta=text),
            item=item | {"content": [{"type": "output_text", "text": text}]},
        )

    def call(self, name, arguments):
        namespace, _, name = name.rpartition("/")
        item = {"type": "function_call", "call_id": _new_id("call"), "name": name, "arguments": json.dumps(arguments)}
        return self._stream(item=item | {"namespace": namespace} if namespace else item)

    def usage_limit(self):
        details = {"plan_type": "plus", "resets_at": _reset_time()}
        return self._error("usage_limit_reached", "The usage limit has been reached", **details), RETRY_AFTER

    def _stream(self, *progress, item):
        response = {"id": _new_id("resp")}
        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
        return [
            _event("response.created", response=response),
            *progress,
            _event("response.output_item.done", output_index=0, item=item),
            _event("response.completed", response=response | {"usage": usage | {"total_tokens": sum(usage.values())}}),
        ]


class ChatCompletions(OpenAI):
    conversation = "messages"

    def tools(self, request):
        return [tool["function"]["name"] for tool in request.get("tools", [])]

    def text(self, text):
        return self._stream({"content": text}, "stop")

    def call(self, name, arguments):
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"index": 0, "id": _new_id("call"), "type": "function", "function": function}
        return self._stream({"tool_calls": [call]}, "tool_calls")

    def whole_reply(self, text):
        choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        return {"id": _new_id("chat"), "object": "chat.completion", "choices": [choice]}

    def usage_limit(self):
        return self._error("insufficient_quota", "You exceeded your current quota"), RETRY_AFTER

    def _stream(self, delta, finish_reason):
        chunk = {"id": _new_id("chat"), "object": "chat.completion.chunk", "created": 0, "model": "scripted"}
        usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
        return [
            _data(**chunk, choices=[{"index": 0, "delta": {"role": "assistant", "content": ""}}]),
            _data(**chunk, choices=[{"index": 0, "delta": delta}]),
            _data(
                **chunk,
                choices=[{"index": 0, "delta": {}, "finish_reason": finish_reason}],
                usage=usage | {"total_tokens": sum(usage.values())},
            ),
            "data: [DONE]",
        ]


class Gemini:
    conversation = "contents"

    def tools(self, request):
        groups = request.get("tools", [])
        return [function["name"] for group in groups for function in group.get("functionDeclarations", [])]

    def text(self, text):
        return [_data(candidates=[self._candidate({"text": text})]), _data(**self._last({"text": ""}))]

    def call(self, name, arguments):
        return [_data(**self._last({"functionCall": {"name": name, "args": arguments}}))]

    def whole_reply(self, text):
        return self._last({"text": text})

    def unauthorized(self):
        return {"error": {"code": 401, "status": "UNAUTHENTICATED", "message": "API key not valid"}}, {}

    def usage_limit(self):
        quota = {
            "@type": "type.googleapis.com/google.rpc.QuotaFailure",
            "violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}],
        }
        error = {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": "Quota exceeded", "details": [quota]}
        return {"error": error}, RETRY_AFTER

    def _candidate(self, part):
        return {"content": {"role": "model", "parts": [part]}}

    def _last(self, part):
        usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
        return {
            "candidates": [self._candidate(part) | {"finishReason": "STOP"}],
            "usageMetadata": usage | {"totalTokenCount": sum(usage.values())},
        }


_BY_PATH_ENDING = {
    "/messages": AnthropicMessages(),
    "/responses": OpenAIResponses(),
    "/chat/completions": ChatCompletions(),
    ":generateContent": Gemini(),
    ":streamGenerateContent": Gemini(),
}


def api_for(target):
    path = urlsplit(target).path
    return next((api for ending, api in _BY_PATH_ENDING.items() if path.endswith(ending)), None)
