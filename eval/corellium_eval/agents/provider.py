"""A model behind Anthropic's API or an OpenAI-compatible one, through Pydantic AI."""

import os
from dataclasses import dataclass
from typing import Any

from pydantic_ai import exceptions
from pydantic_ai.direct import model_request
from pydantic_ai.messages import (
    BinaryContent,
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    SystemPromptPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from corellium_eval.agents.base import INSTRUCTIONS, Attempt, Stopped
from corellium_eval.agents.budget import Budget
from corellium_eval.errors import EvalError
from corellium_eval.scoring import tokens
from corellium_eval.scoring.prices import Price
from corellium_eval.tasks.model import Task
from corellium_eval.transcript import AgentKind, ToolCall, Usage

_KEY_VARIABLES = {"anthropic": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY"}
_TOKENIZER_MARGIN = 1.5
"""A provider's own tokenizer and tool framing may count more than ours."""
_NOT_THE_ARMS_FAULT = (exceptions.ModelAuthenticationError, exceptions.ModelNotFoundError)


def open_model(name: str, base_url: str | None) -> Model:
    """`name` is `anthropic:MODEL` or `openai:MODEL`."""
    provider, _, model = name.partition(":")
    if provider not in _KEY_VARIABLES or not model:
        raise EvalError(f"Cannot use the model {name!r}. Write anthropic:NAME, openai:NAME or scripted.")
    # A local endpoint wants no key, but the clients insist on one.
    key = os.environ.get(_KEY_VARIABLES[provider], "").strip() or (base_url and "none")
    if not key:
        raise EvalError(
            f"{name} needs {_KEY_VARIABLES[provider]}, or --base-url for an endpoint with no key."
        )
    if provider == "anthropic":
        from pydantic_ai.models.anthropic import AnthropicModel, AnthropicModelSettings
        from pydantic_ai.providers.anthropic import AnthropicProvider

        # Cached as a real client would: the naive arm's long tool list gains the most from it.
        caching = AnthropicModelSettings(anthropic_cache_tool_definitions=True, anthropic_cache_messages=True)
        return AnthropicModel(
            model, provider=AnthropicProvider(api_key=key, base_url=base_url), settings=caching
        )
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    return OpenAIChatModel(model, provider=OpenAIProvider(api_key=key, base_url=base_url))


@dataclass
class ProviderAgent:
    model: str
    client: Model
    price: Price
    budget: Budget
    max_turns: int
    max_output_tokens: int
    kind: AgentKind = "provider"

    async def take(self, task: Task, attempt: Attempt) -> None:
        messages: list[ModelMessage] = [
            ModelRequest([SystemPromptPart(INSTRUCTIONS), UserPromptPart(attempt.prompt)])
        ]
        for _ in range(self.max_turns):
            response, usage = await self._ask(messages, attempt)
            if not response.tool_calls:
                attempt.finish(response.text or "", usage)
                return
            requests = [(call.tool_name, _arguments(call)) for call in response.tool_calls]
            results = await attempt.turn(requests, response.text or "", usage)
            messages += [response, ModelRequest(_returns(response.tool_calls, results))]
        raise Stopped(f"no answer in {self.max_turns} turns")

    async def _ask(self, messages: list[ModelMessage], attempt: Attempt) -> tuple[ModelResponse, Usage]:
        tools = [
            ToolDefinition(
                name=tool.name,
                description=tool.description,
                parameters_json_schema=tool.input_schema,
                strict=False,
            )
            for tool in attempt.tools
        ]
        try:
            with self.budget.hold(self.price.cost([self._worst_case(attempt)])):
                response = await model_request(
                    self.client,
                    messages,
                    model_settings=ModelSettings(max_tokens=self.max_output_tokens),
                    model_request_parameters=ModelRequestParameters(function_tools=tools),
                )
                usage = _usage(response)
                # An endpoint that reports no usage must not get round the cap.
                self.budget.spent += self.price.cost([usage if usage.input else self._worst_case(attempt)])
        except exceptions.AgentRunError as error:
            raise _translate(self.model, error) from error
        return response, usage

    def _worst_case(self, attempt: Attempt) -> Usage:
        fixed = tokens.count_definitions(attempt.tools) + tokens.count(INSTRUCTIONS + attempt.prompt)
        so_far = sum(sum(tokens.count_turn(turn)) for turn in attempt.turns)
        read = round((fixed + so_far) * _TOKENIZER_MARGIN)
        return Usage(input=read, cache_write=read, output=self.max_output_tokens)


def _translate(model: str, error: exceptions.AgentRunError) -> Exception:
    """A request refused for its size or its tools counts against the arm. An outage counts against nobody."""
    rejected = isinstance(error, exceptions.ModelRequestRejectedError | exceptions.UnexpectedModelBehavior)
    if rejected and not isinstance(error, _NOT_THE_ARMS_FAULT):
        return Stopped(f"the provider refused the request: {str(error)[:300]}")
    return EvalError(f"{model} did not answer: {error}\nCheck the key, the model's name and --base-url.")


def _usage(response: ModelResponse) -> Usage:
    usage = response.usage
    return Usage(
        input=usage.input_tokens,
        output=usage.output_tokens,
        cache_read=usage.cache_read_tokens,
        cache_write=usage.cache_write_tokens,
    )


def _arguments(call: ToolCallPart) -> dict[str, Any]:
    """Broken JSON goes to the server under one key, so the model gets an error and the turn is counted."""
    try:
        return call.args_as_dict(raise_if_invalid=True)
    except (ValueError, AssertionError):
        return {"invalid_json": str(call.args)}


def _returns(calls: list[ToolCallPart], results: list[ToolCall]) -> list[ModelRequestPart]:
    parts: list[ModelRequestPart] = [
        ToolReturnPart(call.tool_name, result.text, call.tool_call_id)
        for call, result in zip(calls, results, strict=True)
    ]
    pictures = [
        BinaryContent(picture.data, media_type=picture.media_type)
        for result in results
        for picture in result.pictures
    ]
    return [*parts, UserPromptPart(pictures)] if pictures else parts
