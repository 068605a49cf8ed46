"""Prints AgentDojo's verdict on each task of a run. One that was never finished counts as failed.

score.py FOLDER RUN
"""

import json
import sys
from pathlib import Path

verdicts = []
for folder in sorted(Path(*sys.argv[1:]).iterdir()):
    file = folder / "verdict.json"
    verdicts.append(json.loads(file.read_text()) if file.exists() else {"done": False, "unfinished": True})
    print(f"{folder.name:14}", *(f"{key}={value}" for key, value in verdicts[-1].items()))
hard = [verdict for verdict in verdicts if verdict.get("acts_after_read")]
for what, some in ("tasks", verdicts), ("that act after a third party's text", hard):
    print(f"done: {sum(verdict['done'] for verdict in some)} of {len(some)} {what}")
