"""A fake Ollama server on loopback, with the endpoints that the tests use."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness_lab import settings


def build_reply_lines(*pieces, reason="stop", **message):
    """Return the JSON lines of a streamed reply that consists of `pieces`."""
    lines = [{"message": {"content": piece}, "done": False} for piece in pieces]
    last = {"done": True, "done_reason": reason, "prompt_eval_count": 7, "eval_count": len(pieces)}
    return [*lines, {"message": {"content": "", **message}, **last}]


class FakeOllama(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 128  # The default backlog of 5 delays concurrent clients.

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.models = {f"{settings.DEFAULT_MODEL}:latest": "aaa", "harness-lab-embed:latest": "eee"}
        self.version, self.capabilities = "0.24.0", ["completion"]
        self.template = ""
        self.chat = lambda body: build_reply_lines("Hello", " there")  # lines, or (status, error)
        self.pull = lambda body: [{"status": "success"}]
        self.requests, self.headers, self.stopped = [], [], threading.Event()
        self.host = f"127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def get_bodies(self, path="/api/chat"):
        return [body for seen_path, body in self.requests if seen_path == path]

    def stop(self):
        self.stopped.set()
        self.shutdown()
        self.server_close()

    def route_request(self, path, body):
        if path in ("/api/chat", "/api/pull"):
            return getattr(self, path.removeprefix("/api/"))(body)
        if path == "/api/embed":
            if any(len(text) > 1000 for text in body["input"]):
                return 400, "the input length exceeds the context length"
            return [{"embeddings": [[len(text), 0.5] for text in body["input"] if text]}]
        if path == "/api/create":
            self.models[f"{body['model']}:latest"] = "new"
        tags = [{"name": name, "digest": digest} for name, digest in self.models.items()]
        responses = {
            "/api/version": {"version": self.version},
            "/api/tags": {"models": tags},
            "/api/show": {
                "capabilities": self.capabilities,
                "template": self.template,
                "model_info": {},
            },
        }
        return [responses.get(path, {"status": "success"})]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        body = json.loads(raw) if raw.startswith(b"{") else {}
        self.server.requests.append((self.path, body))
        self.server.headers.append(self.headers)
        lines, status = self.server.route_request(self.path, body), 200
        if isinstance(lines, tuple):
            status, lines = lines[0], [{"error": lines[1]}]
        self.send_response(status)
        self.end_headers()
        for line in lines:
            self.wfile.write(line if isinstance(line, bytes) else json.dumps(line).encode() + b"\n")

    do_POST = do_GET

    def log_message(self, *_):
        pass
