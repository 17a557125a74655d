"""The baseline for the verbs: a FastAPI route and an MCP tool that do nothing, served as the supervisor serves."""

import asyncio

import mcp_types as types
from fastapi import FastAPI
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from pydantic import BaseModel

from watchkeep.app.event_loop import run_to_the_end
from watchkeep.app.web_server import listen, serving


class Note(BaseModel):
    text: str


async def route(note: Note) -> dict[str, bool]:
    return {"ok": True}


async def list_tools(*_: object) -> types.ListToolsResult:
    return types.ListToolsResult(tools=[types.Tool(name="note", input_schema=Note.model_json_schema())])


async def call_tool(*_: object) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text='{"ok": true}')])


async def serve() -> None:
    tools = Server("no-op", on_list_tools=list_tools, on_call_tool=call_tool, get_tool_input_schema=lambda _: None)
    manager = StreamableHTTPSessionManager(tools, json_response=True, stateless=True, json_cancel_on_disconnect=True)
    app = FastAPI()
    app.post("/v1/verbs/note")(route)
    app.add_route("/mcp", StreamableHTTPASGIApp(manager))
    listener, url = listen("127.0.0.1", 0)
    async with manager.run(), serving(app, listener):
        print(url, flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    run_to_the_end(serve())
