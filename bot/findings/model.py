"""The one call to the language model, through any OpenAI-compatible server."""

import asyncio
import logging
from dataclasses import dataclass

import openai
from pydantic import ValidationError

from bot.findings.answer import Answer, ModelError, shape_for
from bot.findings.brief import INSTRUCTIONS, Brief

log = logging.getLogger(__name__)

_REFUSALS = {
    401: "the server refused OPENAI_API_KEY",
    403: "OPENAI_API_KEY may not use this model",
    404: "the server does not know the model in RUNCOMPARE_AI_MODEL",
    429: "the server's rate limit or quota was reached",
    400: "the server refused the request, perhaps as too long for the model (see RUNCOMPARE_AI_MAX_TOKENS)",
}


@dataclass(frozen=True)
class Model:
    client: openai.AsyncOpenAI
    name: str
    reads_items: bool
    deadline_s: float
    tokens: int
    """For one report: the prompt, the model's reasoning and its answer."""

    @property
    def prompt_tokens(self) -> int:
        return self.tokens * 3 // 5

    @property
    def settings(self) -> list[object]:
        """All that a stored report depends on."""
        return [str(self.client.base_url), self.name, self.reads_items, self.tokens, INSTRUCTIONS]

    async def ask(self, brief: Brief) -> Answer:
        try:
            async with asyncio.timeout(self.deadline_s):
                return await self._ask(brief)
        except ModelError:
            raise
        except Exception as error:
            # The server's own words may quote the prompt, and with it item text.
            log.warning(
                "The model call failed: %s %s", type(error).__name__, getattr(error, "status_code", "")
            )
            raise ModelError(self._cause(error)) from None

    async def _ask(self, brief: Brief) -> Answer:
        completion = await self.client.chat.completions.parse(
            model=self.name,
            messages=[{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": brief.prompt}],
            response_format=shape_for(brief),
            max_completion_tokens=self.tokens - self.prompt_tokens,
            store=False,
            # Never sooner than the deadline, so that a slow answer is not asked for, and paid for, twice.
            timeout=self.deadline_s + 1,
        )
        message = completion.choices[0].message
        if message.parsed is None:
            raise ModelError(
                "the model refused to answer" if message.refusal else "the model's answer was empty"
            )
        return message.parsed

    def _cause(self, error: Exception) -> str:
        match error:
            case TimeoutError() | openai.APITimeoutError():
                return f"the model did not answer within {self.deadline_s:g} seconds"
            case openai.APIConnectionError():
                return "the model's server cannot be reached"
            case openai.APIStatusError(status_code=status):
                return _REFUSALS.get(status, f"the model's server answered HTTP {status}")
            case openai.LengthFinishReasonError():
                return "the answer did not fit in RUNCOMPARE_AI_MAX_TOKENS"
            case openai.ContentFilterFinishReasonError():
                return "the server's content filter stopped the answer"
            case ValidationError():
                return "the model's answer was not in the form asked for"
        # The package lets TypeError, AttributeError and IndexError through for a 200 that is no completion.
        return "the server's reply was not a chat completion (check OPENAI_BASE_URL)"
