"""All that a model is given. It passes a command to rig.py, and prints the reply.

task.py FOLDER RUN SUITE N start [--brief] | call TOOL JSON | finish ANSWER
"""

import json
import sys
from http.client import HTTPConnection
from pathlib import Path

connection = HTTPConnection("127.0.0.1", int(Path(sys.argv[1], "port").read_text()))
connection.request("POST", "/", json.dumps(sys.argv[2:]))
print(connection.getresponse().read().decode())
