"""The web application. It opens no file once it is made."""

import json
import threading
from collections.abc import Awaitable, Callable
from importlib.resources import files

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from a3net import Documents, InputError, Reader
from pipeline.answering import answers_json

LARGEST_REQUEST = 64_000  # bytes; the longest question takes 24,000 when it is all escaped
MOST_ANSWERS = 50
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class _Asked(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    question: str
    top_k: int | None = Field(default=None, ge=1, le=MOST_ANSWERS)
    abstain: bool | None = None


def make_app(
    reader: Reader, documents: Documents, hosts: list[str], top_k: int = 1, abstain: bool = False
) -> Starlette:
    """`hosts` are the names that a request may call the server by, or "*" for any. `top_k` and
    `abstain` hold where a request does not say."""
    one_at_a_time = threading.Lock()  # a reading already uses every core

    def find(asked: _Asked) -> dict[str, object]:
        with one_at_a_time:
            answers = reader.answer(
                asked.question,
                documents,
                top_k=asked.top_k or top_k,
                abstain=abstain if asked.abstain is None else asked.abstain,
            )
        return answers_json(answers, documents)

    async def answer(request: Request) -> Response:
        try:
            return _json(await run_in_threadpool(find, await _asked(request)))
        except InputError as error:
            raise HTTPException(400, str(error)) from None

    # Checks the options, and loads the kernels and the dictionary before the first request.
    find(_Asked(question="这是什么？"))
    checkbox = "checked" if abstain else "" if reader.can_abstain else "disabled"
    return Starlette(
        routes=[
            Route("/", _constant(_read("page.html").replace("$abstain", checkbox), "text/html")),
            Route("/page.css", _constant(_read("page.css"), "text/css")),
            Route("/page.js", _constant(_read("page.js"), "text/javascript")),
            Route("/answer", answer, methods=["POST"]),
        ],
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=hosts, www_redirect=False)],
        exception_handlers={HTTPException: _refusal},
    )


async def _asked(request: Request) -> _Asked:
    body = b""
    try:
        async for part in request.stream():
            if len(body := body + part) > LARGEST_REQUEST:
                raise HTTPException(413, f"The request is over {LARGEST_REQUEST:,} bytes.")
        return _Asked.model_validate_json(body)
    except ClientDisconnect:
        raise HTTPException(400, "The request was cut short.") from None
    except ValidationError as error:
        causes = [": ".join([*map(str, each["loc"]), each["msg"]]) for each in error.errors()[:3]]
        expected = 'Send JSON in UTF-8, such as {"question": "保修期是多久？"}.'
        raise HTTPException(400, f"{'; '.join(causes)}. {expected}") from None


def _refusal(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    response = _json({"error": error.detail}, error.status_code)
    response.headers.update(error.headers or {})
    return response


def _json(content: object, status: int = 200) -> Response:
    # A file's name can hold surrogates, which this writes as JSON's escapes.
    body = json.dumps(content, ensure_ascii=False).encode(errors="backslashreplace")
    return Response(body, status, _HEADERS, "application/json")


def _read(name: str) -> str:
    return files("pipeline.web").joinpath(name).read_text("utf-8")


def _constant(content: str, media_type: str) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        return Response(content, headers=_HEADERS, media_type=media_type)

    return endpoint
