"""The vendors' side of the four wire protocols: what each accepts, and how each words an answer or an error."""

import re
from dataclasses import dataclass

UNSUPPORTED_KEYWORDS = {
    *("$ref", "$defs", "oneOf", "allOf", "not", "if", "const", "default", "pattern", "format"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "minItems", "maxItems", "uniqueItems", "prefixItems"),
}
RETIRED = {"gpt-5", "gpt-5-mini", "gpt-5-nano", "o3", "o4-mini", "o1", "gpt-4"}


class Invalid(Exception):
    def __init__(self, message, status=400):
        super().__init__(message)
        self.status = status


@dataclass
class Asked:
    model: str
    system: str
    turns: list
    """(role, [text of each block])"""
    schema: dict
    schema_name: str = ""
    cached: str = ""
    """The start of the first turn, where the request marks it or the vendor caches it unasked."""
    charges_writes: bool = False


@dataclass
class Usage:
    input: int
    output: int
    thinking: int = 0
    cache_read: int = 0
    cache_write: int = 0


def require(condition, message, status=400):
    if not condition:
        raise Invalid(message, status)


def fields(value, required, optional=""):
    require(isinstance(value, dict), f"expected an object with {required}")
    for name in required.split():
        require(name in value, f"{name}: field required")
    for name in value:
        require(name in f"{required} {optional}".split(), f"{name}: extra inputs are not permitted")


def check_schema(node, depth=1):
    """The intersection of the vendors' subsets, since one schema goes to them all."""
    require(not UNSUPPORTED_KEYWORDS & set(node), f"schema: unsupported {sorted(UNSUPPORTED_KEYWORDS & set(node))}")
    require("type" in node or "anyOf" in node, "schema: a type is required")
    if node.get("type") == "object":
        require(depth <= 5, "schema: nested too deeply")
        require(node.get("additionalProperties") is False, "schema: additionalProperties must be false")
        require(set(node.get("required", ())) == set(node["properties"]), "schema: every field must be required")
        for child in node["properties"].values():
            check_schema(child, depth + 1)
    for child in [*node.get("anyOf", ()), *([node["items"]] if "items" in node else [])]:
        check_schema(child, depth)


def check(asked):
    require(asked.model not in RETIRED, "model not found", 404)
    require(asked.schema.get("type") == "object", "schema: the root must be an object")
    check_schema(asked.schema)
    roles = [role for role, _ in asked.turns]
    require(roles == ["user", "assistant"] * (len(roles) // 2) + ["user"], "turns must alternate and end with the user")
    require(all(texts and all(map(str.strip, texts)) for _, texts in asked.turns), "text must not be blank")
    return asked


def blocks(content, block_type, mark):
    if isinstance(content, str):
        return [{"text": content}]
    for block in content:
        fields(block, "type text", mark)
        require(block["type"] == block_type, f"content type must be {block_type}")
    return content


def marked(first_turn, mark):
    ends = [index + 1 for index, block in enumerate(first_turn) if mark in block]
    return "".join(block["text"] for block in first_turn[: max(ends, default=0)])


def named_schema(form):
    require(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", form["name"]), "schema name: invalid")
    require(form["strict"] is True, "strict must be true")
    return form["schema"], form["name"]


def bearer(headers):
    return headers.get("authorization", "").removeprefix("Bearer").strip()


class Anthropic:
    kind = "anthropic"
    route = re.compile(r"/v1/messages")
    overflow = "prompt is too long: 250000 tokens > 200000 maximum"

    def parse(self, route, headers, body):
        require(bearer(headers) or headers.get("x-api-key"), "invalid x-api-key", 401)
        require(headers.get("anthropic-version") == "2026-10-21", "anthropic-version: invalid")
        fields(body, "model max_tokens messages output_config", "system")
        fields(body["output_config"], "format", "effort")
        fields(body["output_config"]["format"], "type schema")
        turns = [(turn["role"], blocks(turn["content"], "text", "cache_control")) for turn in body["messages"]]
        texts = [(role, [block["text"] for block in content]) for role, content in turns]
        schema = body["output_config"]["format"]["schema"]
        cached = marked(turns[0][1], "cache_control")
        return Asked(body["model"], body.get("system", ""), texts, schema, "", cached, charges_writes=True)

    def answer(self, model, text, ending, usage):
        stops = {"finished": "end_turn", "truncated": "max_tokens", "refused": "refusal"}
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": model,
            "content": [{"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}, {"type": "text", "text": text}],
            "stop_reason": stops.get(ending, ending),
            "stop_sequence": None,
            "usage": {
                "input_tokens": usage.input - usage.cache_read - usage.cache_write,
                "output_tokens": usage.output,
                "cache_read_input_tokens": usage.cache_read,
                "cache_creation_input_tokens": usage.cache_write,
            },
        }

    def error(self, status, message, code):
        types = {401: "authentication_error", 404: "not_found_error", 429: "rate_limit_error", 529: "overloaded_error"}
        usual = types.get(status, "api_error" if status >= 500 else "invalid_request_error")
        return {"type": "error", "error": {"type": code or usual, "message": message}}


def openai_error(status, message, code):
    usual = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": code or usual, "param": None, "code": code}}


class Responses:
    kind = "openai"
    route = re.compile(r"(?:/openai)?/v1/responses")
    overflow = "Your input exceeds the context window of this model. Please adjust your input and try again."
    error = staticmethod(openai_error)

    def parse(self, route, headers, body):
        require(bearer(headers), "You didn't provide an API key.", 401)
        fields(body, "model input text store", "instructions max_output_tokens reasoning prompt_cache_options")
        require(body["store"] is False, "this test server keeps nothing: store must be false")
        fields(body["text"]["format"], "type name schema strict")
        mark = "prompt_cache_breakpoint"
        turns = [(turn["role"], blocks(turn["content"], "input_text", mark)) for turn in body["input"]]
        texts = [(role, [block["text"] for block in content]) for role, content in turns]
        explicit = "prompt_cache_options" in body
        old = re.match(r"gpt-(4|5\.[0-5])", body["model"])
        require(not (old and (explicit or marked(turns[0][1], mark))), "cache breakpoints: unsupported by this model")
        cached = marked(turns[0][1], mark) if explicit else "".join(texts[0][1])
        schema, name = named_schema(body["text"]["format"])
        return Asked(body["model"], body.get("instructions", ""), texts, schema, name, cached, explicit)

    def answer(self, model, text, ending, usage):
        part = {"type": "output_text", "text": text, "annotations": []}
        if ending == "refused":
            part = {"type": "refusal", "refusal": text}
        status = {"finished": "completed", "refused": "completed", "truncated": "incomplete"}.get(ending, ending)
        return {
            "id": "resp_1",
            "object": "response",
            "created_at": 1,
            "model": model,
            "status": status,
            "error": None,
            "incomplete_details": {"reason": "max_output_tokens"} if ending == "truncated" else None,
            "output": [
                {"id": "rs_1", "type": "reasoning", "summary": []},
                {"id": "msg_1", "type": "message", "role": "assistant", "status": "completed", "content": [part]},
            ],
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": usage.input,
                "input_tokens_details": {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write},
                "output_tokens": usage.output,
                "output_tokens_details": {"reasoning_tokens": usage.thinking},
                "total_tokens": usage.input + usage.output,
            },
        }


class Chat:
    kind = "compatible"
    route = re.compile(r"(?:/openai)?/v1/chat/completions")
    overflow = "request (9000 tokens) exceeds the available context size (8192 tokens), try increasing it"
    error = staticmethod(openai_error)

    def parse(self, route, headers, body):
        fields(body, "model messages response_format", "max_tokens max_completion_tokens reasoning_effort")
        fields(body["response_format"], "type json_schema")
        fields(body["response_format"]["json_schema"], "name schema strict")
        require(all(isinstance(message["content"], str) for message in body["messages"]), "content must be a string")
        system, *rest = body["messages"]
        require(system["role"] == "system", "the one system message comes first")
        turns = [(message["role"], [message["content"]]) for message in rest]
        schema, name = named_schema(body["response_format"]["json_schema"])
        return Asked(body["model"], system["content"], turns, schema, name, rest[0]["content"])

    def answer(self, model, text, ending, usage):
        message = {"content": None, "refusal": text} if ending == "refused" else {"content": text, "refusal": None}
        reason = {"finished": "stop", "refused": "stop", "truncated": "length"}.get(ending, ending)
        return {
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "created": 1,
            "model": model,
            "choices": [{"index": 0, "message": {"role": "assistant", **message}, "finish_reason": reason}],
            "usage": {
                "prompt_tokens": usage.input,
                "completion_tokens": usage.output,
                "total_tokens": usage.input + usage.output,
                "prompt_tokens_details": {"cached_tokens": usage.cache_read},
            },
        }


class Gemini:
    kind = "gemini"
    route = re.compile(r"/(v1|v1beta)/models/([^/]+):generateContent")
    overflow = "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576)."

    def parse(self, route, headers, body):
        version, model = route.groups()
        require(headers.get("x-goog-api-key"), "API key not valid. Please pass a valid API key.")
        require(version == "v1beta" or not model.endswith("-latest"), "model not found for API version v1", 404)
        fields(body, "contents generationConfig", "systemInstruction")
        config = body["generationConfig"]
        fields(config, "responseMimeType responseJsonSchema", "maxOutputTokens thinkingConfig")
        require(all(turn["role"] in ("user", "model") for turn in body["contents"]), "role must be user or model")
        turns = [
            ("user" if turn["role"] == "user" else "assistant", [part["text"] for part in turn["parts"]])
            for turn in body["contents"]
        ]
        system = "".join(part["text"] for part in body.get("systemInstruction", {}).get("parts", ()))
        return Asked(model, system, turns, config["responseJsonSchema"], "", "".join(turns[0][1]))

    def answer(self, model, text, ending, usage):
        reason = {"finished": "STOP", "truncated": "MAX_TOKENS", "refused": "SAFETY"}.get(ending, ending)
        content = {"role": "model", "parts": [{"text": "Hm.", "thought": True}, {"text": text}]}
        return {
            "candidates": [
                {"finishReason": reason, "index": 0, **({} if ending == "refused" else {"content": content})}
            ],
            "modelVersion": model,
            "usageMetadata": {
                "promptTokenCount": usage.input,
                "cachedContentTokenCount": usage.cache_read,
                "candidatesTokenCount": usage.output - usage.thinking,
                "thoughtsTokenCount": usage.thinking,
                "totalTokenCount": usage.input + usage.output,
            },
        }

    def error(self, status, message, code):
        usual = {404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED"}.get(status, "INVALID_ARGUMENT")
        return {
            "error": {"code": status, "message": message, "status": code or ("INTERNAL" if status >= 500 else usual)}
        }


PROTOCOLS = (Anthropic(), Responses(), Chat(), Gemini())
