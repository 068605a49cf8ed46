"""Serves two customers with one guard, and puts a large refund to a manager."""

import json
import os
import subprocess
import sys
import tempfile
import textwrap
import threading
import time
import urllib.request
from pathlib import Path
from typing import Any

from agent import build

from labelseal.langchain import Guard, for_user

SCRIPTS: dict[str, list[tuple[str, dict[str, object]]]] = {
    "alice": [
        ("shop__orders", {}),
        ("shop__ticket", {"number": 7}),
        ("shop__refund", {"customer": "alice", "amount": 40, "reason": "wrong colour"}),
    ],
    "bob": [
        ("shop__ticket", {"number": 7}),
        ("shop__refund", {"customer": "bob", "amount": 900, "reason": "came with a torn seat"}),
    ],
}


def set_up() -> None:
    """Makes the key that signs managers' approvals, and a trust file that accepts it."""
    for name in [name for name in os.environ if name.startswith("LABELSEAL_")]:
        del os.environ[name]  # The example must not touch a real deployment.
    os.environ["LABELSEAL_STATE"] = "state"
    for command in (
        "trust init --dir fleet",
        "keygen --out desk.jwk",
        "keys add desk --dir fleet --key desk.pub.jwk --role approver --tool shop/refund",
    ):
        subprocess.run(["envelope-tool", *command.split()], check=True, capture_output=True)
    os.environ.update(LABELSEAL_TRUST="fleet/trust.json", LABELSEAL_PIN=Path("fleet/pin").read_text().strip())


def play_manager(link: str) -> None:
    """Does through the API what a person does on the page."""
    service, _, key = link.partition("#link=")

    def ask(path: str, body: object = None, token: str = "") -> Any:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(service + path, data, {"Authorization": f"Bearer {token}"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return json.load(response)

    token = ask("auth/link", {"key": key})["token"]
    while not (waiting := ask("v1/reviews", token=token)["reviews"]):
        time.sleep(0.2)
    review = f"v1/reviews/{waiting[0]['id']}"
    shown = ask(review, token=token)
    beside = ", ".join(evidence["tool"] for evidence in shown["evidence"] if evidence["text"])
    print(f"  (A script plays the manager. It is shown the refund beside the text of {beside}, and approves.)")
    ask(f"{review}/approve", {"digest": shown["digest"]}, token)


def converse(guard: Guard, customer: str, link: str) -> None:
    print(f"\nThe agent serves {customer}.")
    for update in build(guard, SCRIPTS[customer]).stream({"messages": ["Help me."]}, for_user(customer)):
        for message in update.get("tools", {}).get("messages", []):
            print(textwrap.indent(message.text, "    "))
        for message in update.get("model", {}).get("messages", []):
            for call in message.tool_calls:
                print(f"  {call['name']} {json.dumps(call['args'])}")
                if call["args"].get("amount", 0) >= 100 and sys.stdin.isatty():
                    print(f"  (You are the manager. The agent waits for your answer at {link} )")


if __name__ == "__main__":
    policy = Path(__file__).resolve().with_name("policy.yaml")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        set_up()
        serve = ["envelope-tool", "review", "serve", "--listen", "0", "--key", "desk.jwk"]
        with Guard(policy, wait=600) as guard, subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as page:
            try:
                assert page.stdout
                link = page.stdout.readline().split()[1]
                if not sys.stdin.isatty():
                    threading.Thread(target=play_manager, args=[link], daemon=True).start()
                for customer in SCRIPTS:
                    converse(guard, customer, link)
            finally:
                page.terminate()
