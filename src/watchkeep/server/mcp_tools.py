"""The verbs as MCP tools."""

from contextlib import suppress
from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from watchkeep.model.errors import WatchkeepError
from watchkeep.model.sizes import REQUEST_BYTES
from watchkeep.server.gateway import Gateway
from watchkeep.server.http import bearer
from watchkeep.server.verbs.verb import Verb

Context = ServerRequestContext[Any]


def create_manager(gateway: Gateway) -> StreamableHTTPSessionManager:
    tools = [_tool(verb) for verb in gateway.verbs.values()]

    async def list_tools(context: Context, _: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        with suppress(WatchkeepError):
            gateway.backend.supervision.tools_listed((await gateway.caller(_token(context))).id)
        return types.ListToolsResult(tools=tools)

    async def call_tool(context: Context, request: types.CallToolRequestParams) -> types.CallToolResult:
        reply = await gateway.call(_token(context), request.name, request.arguments or {})
        return types.CallToolResult(content=[types.TextContent(text=reply.to_json())], is_error=not reply.ok)

    server = Server("watchkeep", on_list_tools=list_tools, on_call_tool=call_tool)
    return StreamableHTTPSessionManager(server, json_response=True, stateless=True, max_request_body_size=REQUEST_BYTES)


def _token(context: Context) -> str:
    assert context.request is not None, "the only transport is HTTP"
    return bearer(context.request)


def _tool(verb: Verb) -> types.Tool:
    return types.Tool(
        name=verb.name,
        description=verb.description,
        input_schema=verb.arguments.model_json_schema(),
        annotations=types.ToolAnnotations(read_only_hint=verb.read_only),
        # Without this Claude Code shows its model only the tool's name.
        _meta={"anthropic/alwaysLoad": True},
    )
