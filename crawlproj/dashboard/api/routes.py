"""The routes that serve the endpoints."""

from collections.abc import Awaitable, Callable

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from crawlproj.dashboard.api import reading, writing
from crawlproj.dashboard.api.endpoints import Call, Endpoint
from crawlproj.dashboard.api.openapi import description_of
from crawlproj.dashboard.context import RequestContext, answering, read_body, run_writing

_ENDPOINTS = [*reading.ENDPOINTS, *writing.ENDPOINTS]


def api_routes(location: str, may_write: bool) -> list[Route]:
    endpoints = [each for each in _ENDPOINTS if may_write or not each.writes]
    description = description_of(endpoints)
    routes = [Route(path, lambda _: JSONResponse(description)) for path in ("/api/", "/api/openapi.json")]
    for path in description["paths"]:
        by_method = {each.method: each for each in endpoints if each.path == path}
        routes.append(Route(path, _handler(by_method, location), methods=list(by_method)))
    return routes


def _handler(by_method: dict[str, Endpoint], location: str) -> Callable[[Request], Awaitable[Response]]:
    async def answer(request: Request) -> Response:
        endpoint = by_method["GET" if request.method == "HEAD" else request.method]
        body = await read_body(request, "application/json") if endpoint.writes else b""
        values = endpoint.values_of(request.path_params, request.query_params.items(), body)

        def view(context: RequestContext) -> Response:
            call = Call(context, values)
            result = endpoint.work(call)
            return (Response if result is None else JSONResponse)(result, endpoint.status, call.headers)

        if endpoint.writes:
            return await run_writing(view, location, request)
        return await run_in_threadpool(answering(view, location), request)

    return answer
