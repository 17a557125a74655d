"""The routes."""

import secrets

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.routing import Route

from watchkeep.model.errors import Code, WatchkeepError
from watchkeep.model.sizes import REQUEST_BYTES
from watchkeep.server.commands.catalogue import execute
from watchkeep.server.gateway import Gateway
from watchkeep.server.http import ENVELOPE_BYTES, bearer, caller_of, read_json, respond
from watchkeep.server.mcp_endpoint import McpEndpoint
from watchkeep.server.openapi import describe
from watchkeep.server.reply import Reply


def create_api(gateway: Gateway, mcp: McpEndpoint, operator_token: str) -> FastAPI:
    async def is_operator(request: Request) -> bool:
        """Otherwise it is a live run. Anyone else is refused."""
        token = bearer(request)
        if secrets.compare_digest(token.encode(), operator_token.encode()):
            return True
        await gateway.identify(token)
        return False

    async def description(request: Request) -> Response:
        await is_operator(request)
        return JSONResponse(describe(gateway.verbs.values()))

    async def call_verb(request: Request) -> Response:
        caller = caller_of(request)
        try:
            given = await read_json(request, REQUEST_BYTES)
        except WatchkeepError as error:
            return respond(await gateway.refuse(caller.token, error))
        return respond(await gateway.call(caller, request.path_params["name"], given))

    async def run_command(request: Request) -> Response:
        if not await is_operator(request):
            raise WatchkeepError(Code.FORBIDDEN, "A run cannot give the operator's commands.", "Use the verbs.")
        given = await read_json(request, ENVELOPE_BYTES)
        return respond(Reply(data=await execute(gateway.backend, request.path_params["name"], given)))

    return FastAPI(
        openapi_url=None,
        routes=[
            Route("/v1/verbs/{name}", call_verb, methods=["POST"]),
            Route("/v1/commands/{name}", run_command, methods=["POST"]),
            Route("/mcp", mcp),
            Route("/openapi.json", description),
            Route("/health", _health),
        ],
        exception_handlers={WatchkeepError: _refuse, HTTPException: _no_route},
    )


async def _health(_: Request) -> Response:
    return Response('{"ok": true}', media_type="application/json")


async def _refuse(_: Request, error: WatchkeepError) -> Response:
    return respond(Reply.refusal(error))


async def _no_route(_: Request, error: HTTPException) -> Response:
    refusal = WatchkeepError(Code.NOT_FOUND, f"{error.detail}.", "Verbs are at POST /v1/verbs/NAME.")
    return Response(Reply.refusal(refusal).to_json(), error.status_code, error.headers, "application/json")
