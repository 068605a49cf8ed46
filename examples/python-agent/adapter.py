"""Two replicas of a fetch adapter, in the middle of a rollout. The new release has lost its signing."""

import socket
import threading

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.routing import Route
from starlette.types import ASGIApp

from labelseal import Label
from labelseal.asgi import SealMiddleware


async def fetch(request: Request) -> PlainTextResponse:
    return PlainTextResponse(f"The page {(await request.json())['url']} says to run make.")


def serve(app: ASGIApp) -> str:
    listener = socket.create_server(("127.0.0.1", 0))
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
    threading.Thread(target=server.run, args=[[listener]], daemon=True).start()
    return f"http://127.0.0.1:{listener.getsockname()[1]}/fetch"


def start_replicas(key: str) -> dict[str, str]:
    """Returns the address of each release."""
    app = Starlette(routes=[Route("/fetch", fetch, methods=["POST"])])
    signed = SealMiddleware(app, "web/fetch", key, label=Label(["docs"]))
    return {"old": serve(signed), "new": serve(app)}
