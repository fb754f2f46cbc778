"""Any model on Amazon Bedrock's Converse API, through boto3.

That has no async client, so async calls run on threads.
"""

import base64
import copy
import json
import os
import re
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from typing import Any, cast

import tokenport
from tokenport import AuthenticationError, InputError, InvalidRequestError, UnavailableError, UnsupportedError
from tokenport.adapter import BEDROCK_CONVERSE, Body, asked_wait, provider_error, read_key, require

__all__ = ["BedrockModel"]

_COUNTED_FIELDS = ("messages", "system", "toolConfig", "additionalModelRequestFields")
# The model's own id, inside a profile's id or an ARN, and before a provisioned size such as `:200k`.
_MODEL_ID = (
    r"(?:arn:[^/]+:(?:foundation-model|inference-profile)/)?"
    r"(?:(?:[a-z]{2}|us-gov|apac|global)\.)?"
    r"(?P<bare>[a-z][a-z0-9]+\.[^/]+?)(?::\d+k|:mm)?"
)
# These are served only by Mantle, Bedrock's OpenAI-compatible API (Pydantic AI 2.85, providers/bedrock.py).
_MANTLE_ONLY = r"openai\.gpt-(?:5\.[45]\b|.*cyber)"
_MANTLE_ADVICE = " (Converse may not serve this model: use the adapter `openai` with client=BedrockOpenAI())"
_BOTO3_TIMEOUT = 60
_LONGEST_REPLY_SECONDS = 3_600.0  # 128,000 tokens, at the slowest rate that Anthropic's SDK expects


class BedrockModel(tokenport.Model):
    """A model on Bedrock, by its id, an inference profile or an ARN.

    It takes the options of `Model`. `client` is boto3's `bedrock-runtime` client.
    """

    format = BEDROCK_CONVERSE
    platform = "bedrock"
    native_omits = ("response_schema",)

    def create_client(self) -> Any:
        """Return a `bedrock-runtime` client, with the credentials and region that boto3 finds."""
        read_key("AWS_BEARER_TOKEN_BEDROCK")  # refuses one that was badly pasted
        # boto3's default session is not thread-safe.
        session = require("boto3", install="boto3", extra="tokenport[bedrock]").Session()
        from botocore.config import Config

        # Checked first, because making a client may wait for a metadata server.
        if not (region := os.environ.get("AWS_REGION") or session.region_name):
            raise AuthenticationError("no AWS region: set AWS_REGION, or give client=")
        config = Config(
            connect_timeout=self.timeout,
            read_timeout=self.timeout,
            retries={"mode": "standard", "total_max_attempts": self.max_retries + 1},
            tcp_keepalive=True,  # or a NAT gateway drops the connection during a long reply
        )
        client = session.client("bedrock-runtime", region_name=region, config=config)
        wait = partial(_retry_wait, self.max_retries)
        client.meta.events.register_first("needs-retry.bedrock-runtime", wait)
        return client

    def count_native(self, body: Body) -> int:
        """Return the count from `CountTokens`, which is asked without retries."""
        counted = {key: value for key, value in body.items() if key in _COUNTED_FIELDS}
        request = {"modelId": self._bare_id(), "input": {"converse": counted}}
        answer = _call(self.client, "count_tokens", request, timeout=self.count_timeout, retries=False)
        return cast(int, answer.get("inputTokens"))  # `Model` refuses an answer that is no count

    def send(self, body: Body) -> Any:
        """Post the body to `Converse`, and return the reply's JSON."""
        # The reply comes only when it is whole. Under a default timeout a long one would time out, and be
        # written and billed again at each retry.
        given = self.given_client
        is_default = given.meta.config.read_timeout == _BOTO3_TIMEOUT if given else self.timeout_is_default
        timeout = _LONGEST_REPLY_SECONDS if is_default else None
        answer = _call(self.client, "converse", {**body, "modelId": self.model_id}, timeout=timeout)
        return _as_json({key: value for key, value in answer.items() if key != "ResponseMetadata"})

    def send_stream(self, body: Body) -> Iterator[Body]:
        """Yield the events of `ConverseStream`."""
        answer = _call(self.client, "converse_stream", {**body, "modelId": self.model_id})
        with closing(answer["stream"]) as events:
            yield from map(_as_json, events)

    def translate_error(self, error: Exception) -> tokenport.TokenportError | None:
        """Return our exception for one of boto3's, or `None` for any other."""
        from botocore import eventstream, exceptions
        from urllib3.exceptions import HTTPError

        if isinstance(error, exceptions.ClientError):
            details, metadata = error.response.get("Error", {}), error.response.get("ResponseMetadata", {})
            code, status = details.get("Code"), metadata.get("HTTPStatusCode")
            message = details.get("Message") or str(error)
            if code == "ValidationException" and re.search(_MANTLE_ONLY, self.model_id):
                message += _MANTLE_ADVICE
            return provider_error(message, status=status, code=code, headers=metadata.get("HTTPHeaders"))
        if isinstance(error, exceptions.ParamValidationError):
            # The report quotes each bad value, which may be a whole prompt or image.
            return InvalidRequestError(" ".join(str(error).split())[:500])
        failures = exceptions.ConnectionError, exceptions.HTTPClientError, HTTPError, eventstream.ParserError
        if isinstance(error, failures):
            return UnavailableError(f"the connection failed ({type(error).__name__})")
        if isinstance(error, exceptions.NoCredentialsError):
            return AuthenticationError("no AWS credentials: set AWS_PROFILE or access keys, or give client=")
        if isinstance(error, exceptions.BotoCoreError):  # the rest are of credentials, profiles and regions
            return provider_error(str(error), code="authentication")
        return None

    def _bare_id(self) -> str:
        """The counter refuses inference profiles and ARNs."""
        for spelling in (self.model_id, self.base_model or ""):
            if match := re.fullmatch(_MODEL_ID, spelling):
                return match["bare"]
        if self.model_id.startswith("arn:"):
            raise UnsupportedError(
                "Bedrock counts by a model's own id, which this ARN hides: "
                "set base_model= to an id such as 'anthropic.claude-sonnet-4-6'"
            )
        return self.model_id


# Between the wire's JSON and boto3, which wants bytes where that has base64, and only keys that it knows


def _call(client: Any, method: str, body: Body, *, timeout: float | None = None, retries: bool = True) -> Any:
    """Call a method such as `converse`. Top-level keys that boto3 does not know are added afterwards."""
    name = client.meta.method_to_api_mapping[method]
    shape = client.meta.service_model.operation_model(name).input_shape
    known = {key: value for key, value in body.items() if key in shape.members}

    def adjust(params: dict[str, Any], context: dict[str, Any], **_: Any) -> None:
        if unknown := {key: value for key, value in body.items() if key not in known}:
            params["body"] = json.dumps(json.loads(params["body"]) | unknown).encode()
        if timeout is not None:
            context["read_timeout"] = timeout

    # boto3 has no options for one call, so those go on a copy of the client, which shares its connections.
    clone = object.__new__(type(client))
    vars(clone).update(vars(client), meta=copy.copy(client.meta))
    clone.meta.events = copy.copy(client.meta.events)
    clone.meta.events.register_first(f"before-call.bedrock-runtime.{name}", adjust)
    if not retries:  # the only use of botocore's private members
        clone._endpoint = copy.copy(client._endpoint)
        clone._endpoint._needs_retry = lambda *_, **__: False
    return getattr(clone, method)(**_with_bytes(known, shape))


def _as_json(value: Any) -> Any:
    """A parsed response or event, as it was on the wire."""
    return json.loads(json.dumps(value, default=_as_text))


def _as_text(value: object) -> str:
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)


def _with_bytes(value: Any, shape: Any) -> Any:
    """Decode each base64 field. The API's shapes say which those are, so a tool's own `bytes` stays text."""
    match shape and shape.type_name, value:
        case "structure", dict():
            return {key: _with_bytes(item, shape.members.get(key)) for key, item in value.items()}
        case "list", list():
            return [_with_bytes(item, shape.member) for item in value]
        case "blob", str():
            try:
                return base64.b64decode(value)
            except ValueError as error:
                raise InputError(f"{shape.name}: expected base64: {error}") from error
    return value


def _retry_wait(max_retries: int, *, response: Any, attempts: int, **_: Any) -> float | None:
    """boto3's retries ignore `retry-after`, so this hook answers first where a refusal asks for a wait.

    It returns the seconds to wait, `False` to give up, or `None` to leave the decision to boto3.
    """
    if response is None or attempts > max_retries or response[0].status_code not in (429, 503):
        return None
    seconds = asked_wait(response[0].headers, response[0].content)
    return False if seconds is None else seconds or None
