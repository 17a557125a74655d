"""A real server in front of a test's board."""

import json
from contextlib import aclosing, asynccontextmanager

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from watchkeep.app.web_server import listen, serving
from watchkeep.server.api import create_api
from watchkeep.server.mcp_endpoint import McpEndpoint

OPERATOR = "operator-token"


def authorized(token):
    return {"Authorization": f"Bearer {token}"}


class Server:
    def __init__(self, url, http):
        self.url = url
        self.http = http

    async def post(self, token, verb, headers=None, **arguments):
        return await self.http.post(f"/v1/verbs/{verb}", json=arguments, headers=authorized(token) | (headers or {}))

    @asynccontextmanager
    async def mcp(self, token, **options):
        async with (
            httpx2.AsyncClient(headers=authorized(token), timeout=60, trust_env=False) as http,
            Client(streamable_http_client(f"{self.url}/mcp", http_client=http), **options) as client,
        ):
            yield client


def reply_of(result):
    return json.loads(result.content[0].text)


@asynccontextmanager
async def served(board):
    listener, url = listen("127.0.0.1", 0)
    async with (
        aclosing(McpEndpoint(board.gateway)) as mcp,
        serving(create_api(board.gateway, mcp, OPERATOR), listener),
        httpx2.AsyncClient(base_url=url, timeout=60, trust_env=False) as http,
    ):
        yield Server(url, http)
