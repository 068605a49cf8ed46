"""Guards an agent's tool calls, and seals and verifies labelseal envelopes.

Data whose label is missing, or cannot be verified, is TOP: only a label that is present, empty and signed
means clean.

    envelope = Sealer("web.jwk").seal("web/fetch", Part(b"hello", Label(["web"])), nonce=nonce)
    result = Verifier(TrustWatcher(url, pin, state="state")).verify(envelope, "web/fetch", nonce=nonce)

`Guard` is for plain functions, and `labelseal.langchain` and `labelseal.openai_agents` have one for their frameworks.
`labelseal.mcp` signs an MCP server, and `labelseal.asgi` an ASGI app.
"""

from ._claims import Claims, Sanitized, Source
from ._errors import DeniedError, GuardError, Question, UnlabeledError
from ._guard import Conversation, Guard, Reply
from ._keyfile import parse_key
from ._label import Label
from ._remote import RemoteKey
from ._seal import Part, Sealer, digest
from ._shape import InvalidError
from ._signed import call_http, call_mcp
from ._statement import add_label
from ._trust import Trust
from ._user import User
from ._verify import Reason, Result, Verifier
from ._watch import TrustWatcher

__all__ = [
    "Claims",
    "Conversation",
    "DeniedError",
    "Guard",
    "GuardError",
    "InvalidError",
    "Label",
    "Part",
    "Question",
    "Reason",
    "RemoteKey",
    "Reply",
    "Result",
    "Sanitized",
    "Sealer",
    "Source",
    "Trust",
    "TrustWatcher",
    "UnlabeledError",
    "User",
    "Verifier",
    "add_label",
    "call_http",
    "call_mcp",
    "digest",
    "parse_key",
]
