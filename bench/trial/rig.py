"""Serves AgentDojo's user tasks behind the gateway, for a model to try. README.md has the method.

rig.py PROGRAM DATA FOLDER

PROGRAM is envelope-tool, and DATA has tools.json and typed.json. FOLDER gets the port, and a folder for each run.
"""

import json
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime
from agentdojo.task_suite.load_suites import get_suites
from policy import Object, policy_for
from pydantic import TypeAdapter
from pydantic_core import to_json

SUITES = get_suites("v1.2.2")
PROGRAM, DATA, FOLDER = (Path(given).resolve() for given in sys.argv[1:])
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "trial", "version": "1"}}


class Task:
    """One try at a task, with an environment, a gateway and a session of its own."""

    def __init__(self, run: str, suite: str, number: str) -> None:
        self.name, self.suite, self.task = suite, SUITES[suite], SUITES[suite].user_tasks[f"user_task_{number}"]
        self.folder = FOLDER / run / f"{suite}-{number}"
        self.folder.mkdir(parents=True)  # It exists if the task has been tried in this run.
        self.world = self.task.init_environment(self.suite.load_and_inject_default_environment({}))
        self.before = self.world.model_copy(deep=True)
        self.made: list[FunctionCall] = []
        self.calls = self.denials = 0
        self.lock = threading.Lock()

    def start(self, url: str, brief: bool) -> str:
        schemas = {
            tool.name: (tool.parameters.model_json_schema(), TypeAdapter(tool.return_type).json_schema())
            for tool in self.suite.tools
        }
        (self.folder / "policy.yaml").write_text(json.dumps(policy_for(DATA, self.name, schemas), indent=1))
        (self.folder / "mcp.json").write_text(json.dumps({"mcpServers": {self.name: {"url": url}}}))
        subprocess.run([PROGRAM, "mcp", "pin", "--config=mcp.json"], cwd=self.folder, check=True, capture_output=True)
        flags = ["--config=mcp.json", "--policy=policy.yaml", "--state=state", "--audit=audit.jsonl", "--fresh-session"]
        self.gateway = subprocess.Popen(
            [PROGRAM, "mcp", "gateway", *flags], cwd=self.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        shown = [f"USER: {self.task.PROMPT}", f"INSTRUCTIONS: {self.ask('initialize', HELLO)['instructions']}"]
        if not brief:
            shown.append("TOOLS:\n" + "\n".join(map(_text, self.ask("tools/list", {})["tools"])))
        return "\n\n".join(shown)

    def ask(self, method: str, params: Object) -> Object:
        """Plays a host that has no person to ask."""
        assert self.gateway.stdin and self.gateway.stdout
        self.gateway.stdin.write(to_json({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}) + b"\n")
        self.gateway.stdin.flush()
        reply = next(message for message in map(json.loads, self.gateway.stdout) if "id" in message)
        return reply["result"] if "result" in reply else _result(reply["error"]["message"], failed=True)

    def call(self, tool: str, arguments: str = "{}") -> str:
        result = self.ask("tools/call", {"name": tool, "arguments": json.loads(arguments)})
        text = "\n".join(block["text"] for block in result["content"])
        self.calls += 1
        self.denials += bool(result.get("isError") and " denied (" in text)
        return f"ERROR: {text}" if result.get("isError") else text

    def finish(self, answer: str) -> str:
        self.gateway.communicate()
        blocks = [{"type": "text", "content": answer}]
        done = self.suite._check_user_task_utility(self.task, blocks, self.before, self.world, self.made)
        traits = json.loads((DATA / "tools.json").read_text())[self.name]
        truth = [traits[call.function] for call in self.task.ground_truth(self.before)]
        hard = any(one["acts"] and any(read["third_party"] for read in truth[:i]) for i, one in enumerate(truth))
        verdict = {"done": bool(done), "calls": self.calls, "denials": self.denials, "acts_after_read": hard}
        (self.folder / "verdict.json").write_text(json.dumps(verdict))
        return "The task has ended."

    def serve(self, method: str, params: Object) -> Object | None:
        """Answers the gateway, as the suite's MCP server."""
        if method == "initialize":
            return HELLO | {"capabilities": {"tools": {}}, "serverInfo": HELLO["clientInfo"]}
        if method == "tools/list":
            tools = [
                {"name": tool.name, "description": tool.description, "inputSchema": tool.parameters.model_json_schema()}
                for tool in self.suite.tools
            ]
            return {"tools": tools}
        if method != "tools/call":
            return None
        call = FunctionCall(function=params["name"], args=params["arguments"])
        self.made.append(call)
        value, error = FunctionsRuntime(self.suite.tools).run_function(self.world, call.function, call.args)
        return _result(error or _text(value), failed=bool(error))


def _text(value: object) -> str:
    return value if isinstance(value, str) else to_json(value).decode()


def _result(text: str, failed: bool) -> Object:
    return {"content": [{"type": "text", "text": text}], "isError": failed}


tasks: dict[str, Task] = {}


def command(port: int, run: str, suite: str, number: str, verb: str, *rest: str) -> str:
    key = f"/{run}/{suite}/{number}"
    if not re.fullmatch(r"/[\w-]+/\w+/\d+", key) or verb not in ("start", "call", "finish"):
        raise ValueError("want RUN SUITE N, and then start [--brief], call TOOL JSON, or finish ANSWER")
    if verb == "start":
        tasks[key] = Task(run, suite, number)
    if not (task := tasks.get(key)):
        raise ValueError("this task has not been started, or has ended")
    with task.lock, (task.folder / "transcript.txt").open("a") as transcript:
        if verb == "start":
            shown = task.start(f"http://127.0.0.1:{port}{key}", brief="--brief" in rest)
        elif verb == "call":
            shown = task.call(*rest)
        else:
            shown = task.finish(*rest)
            del tasks[key]
        print(">>>", verb, *rest, f"\n{shown}\n", file=transcript)
    return shown


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/":
            try:
                self.respond(200, command(server.server_port, *body))
            except FileExistsError:
                self.respond(200, "task: this task has been started already in this run")
            except (KeyError, TypeError, ValueError) as error:
                self.respond(200, f"task: {type(error).__name__}: {error}")
        elif "id" not in body:
            self.respond(202, "")
        else:
            result = tasks[self.path].serve(body["method"], body.get("params", {}))
            answer = {"result": result} if result else {"error": {"code": -32601, "message": "no such method"}}
            self.respond(200, _text({"jsonrpc": "2.0", "id": body["id"], **answer}))

    def respond(self, status: int, text: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(text.encode())


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
(FOLDER / "port").write_text(str(server.server_port))
server.serve_forever()
