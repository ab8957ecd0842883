"""The web application. Each request first takes in the files that have changed."""

import asyncio
import json
import queue
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from functools import partial
from importlib.resources import files

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from a3net import Documents, InputError, Reader
from a3net.documents.cues import LONGEST_QUESTION
from pipeline.answering import answers_json, refresh_documents

LARGEST_REQUEST = 64_000  # bytes; the longest question takes 24,000 when it is all escaped
MOST_ANSWERS = 50
_AROUND = 1200  # characters that the page can open on each side of a passage
_LONGEST_STRETCH = 100_000
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}

_Work = Callable[[Documents], object]


class _Asked(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    question: str
    top_k: int | None = Field(default=None, ge=1, le=MOST_ANSWERS)
    abstain: bool | None = None


class _Stretch(BaseModel):
    passage: int = Field(ge=0)
    start: int = Field(ge=0)
    end: int = Field(ge=0)


class _Worker:
    """Does one job at a time, as a reading already uses every core. Unlike a thread pool, it does
    not keep the program from ending while it reads a large folder."""

    def __init__(self) -> None:
        self._jobs = queue.SimpleQueue[tuple[Future[object], Callable[[], object]]]()
        threading.Thread(target=self._work, daemon=True).start()

    async def run(self, job: Callable[[], object]) -> object:
        self._jobs.put((result := Future[object](), job))
        return await asyncio.wrap_future(result)

    def _work(self) -> None:
        while True:
            result, job = self._jobs.get()
            if result.set_running_or_notify_cancel():
                try:
                    result.set_result(job())
                except Exception as error:
                    result.set_exception(error)


def make_app(
    reader: Reader, documents: Documents, hosts: list[str], top_k: int = 1, abstain: bool = False
) -> Starlette:
    """`hosts` are the names that a request may call the server by, or "*" for any. `top_k` and
    `abstain` hold where a request does not say."""
    worker = _Worker()

    def on_current_files(work: _Work) -> object:
        nonlocal documents
        try:
            documents = refresh_documents(documents)
        except InputError as error:  # better than an answer from text that is gone
            raise HTTPException(503, str(error)) from None
        return work(documents)

    async def reply(work: _Work) -> Response:
        try:
            return _json(await worker.run(partial(on_current_files, work)))
        except InputError as error:
            raise HTTPException(400, str(error)) from None
        except asyncio.CancelledError:  # by Ctrl-C; uvicorn would print a traceback
            return _json({"error": "The server is stopping."}, 503)

    def find(asked: _Asked, current: Documents) -> object:
        withhold = abstain if asked.abstain is None else asked.abstain
        found = reader.answer(asked.question, current, top_k=asked.top_k or top_k, abstain=withhold)
        return answers_json(found, current.search(asked.question))

    async def answer(request: Request) -> Response:
        return await reply(partial(find, await _asked(request)))

    async def listing(request: Request) -> Response:
        return await reply(lambda now: {"documents": now.paths, "skipped": now.skipped})

    async def around(request: Request) -> Response:
        try:
            return await reply(partial(_around, _Stretch.model_validate({**request.query_params})))
        except ValidationError as error:
            raise HTTPException(400, _causes(error)) from None

    # Checks the options, and loads the model and the dictionary before the first request.
    find(_Asked(question="这是什么？"), documents)
    page = _read("page.html").replace("$longest", str(LONGEST_QUESTION))
    return Starlette(
        routes=[
            Route("/", _constant(page, "text/html")),
            Route("/page.css", _constant(_read("page.css"), "text/css")),
            Route("/page.js", _constant(_read("page.js"), "text/javascript")),
            Route("/words.js", _constant(_read("words.js"), "text/javascript")),
            Route("/answer", answer, methods=["POST"]),
            Route("/documents", listing),
            Route("/around", around),
        ],
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=hosts, www_redirect=False)],
        exception_handlers={HTTPException: _refusal},
    )


def _around(stretch: _Stretch, documents: Documents) -> dict[str, str]:
    number, start, end = stretch.passage, stretch.start, stretch.end
    if number >= len(documents) or not start <= end <= start + _LONGEST_STRETCH:
        raise HTTPException(404, "The documents have no such text. Ask again.")
    text = documents[number]
    return {
        "document": documents.paths[number],
        "before": "…" * (start > _AROUND) + text[max(0, start - _AROUND) : start],
        "text": text[start:end],
        "after": text[end : end + _AROUND] + "…" * (end + _AROUND < len(text)),
    }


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
        expected = 'Send JSON in UTF-8, such as {"question": "保修期是多久？"}.'
        raise HTTPException(400, f"{_causes(error)}. {expected}") from None


def _causes(error: ValidationError) -> str:
    return "; ".join(": ".join([*map(str, e["loc"]), e["msg"]]) for e in error.errors()[:3])


async def _refusal(request: Request, error: Exception) -> Response:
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
