import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry import trace

import labelseal
from guarded import functions

pytestmark = pytest.mark.usefixtures("guarded_fleet")


def test_a_decisions_span_joins_the_current_trace(ran):
    sent = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            sent.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()

    span = trace.SpanContext(0x4BF92F3577B34DA6A3CE929D0E0E4736, 0xF067AA0BA902B7, False, trace.TraceFlags(1))
    with HTTPServer(("127.0.0.1", 0), Collector) as collector:
        threading.Thread(target=collector.handle_request, daemon=True).start()
        flags = ["--otlp", f"http://127.0.0.1:{collector.server_port}"]
        with labelseal.Guard("policy.yaml", flags=flags) as guard, trace.use_span(trace.NonRecordingSpan(span)):
            guard.start().turn(functions(ran).values(), [("shell", {})])
    assert span.trace_id.to_bytes(16) in sent[0]
    assert span.span_id.to_bytes(8) in sent[0]
