"""A fake OpenAI-compatible server on loopback."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


@dataclass
class Response:
    """An HTTP response. A list `body` is sent as server-sent events, and any other as JSON."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)
    reason: str | None = None


def build_stream(*deltas, finish_reason="stop"):
    """Return the events of a complete reply. A string in `deltas` is a chunk of content."""
    deltas = [{"content": delta} if isinstance(delta, str) else delta for delta in deltas]
    return [
        *({"choices": [{"delta": delta}]} for delta in deltas),
        {"choices": [{"delta": {}, "finish_reason": finish_reason}]},
        {"choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": len(deltas)}},
    ]


def build_error(status, message, **headers):
    return Response({"error": {"message": message}}, status, headers)


class FakeOpenAI(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.models, self.properties = [{"id": "small", "owned_by": "other"}], {}
        self.chat = lambda body: build_stream("Hi", " you")
        self.embed = lambda body: build_error(501, "This server does not support embeddings.")
        self.requests, self.stopped = [], threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def get_bodies(self, path="/v1/chat/completions"):
        return [body for request_path, _, body in self.requests if request_path == path]

    def stop(self):
        self.stopped.set()
        self.shutdown()
        self.server_close()

    def route_request(self, path, body):
        if path == "/v1/chat/completions":
            return self.chat(body)
        if path == "/v1/embeddings":
            return self.embed(body)
        if path == "/v1/models" and self.models is not None:
            return {"data": self.models}
        return self.properties if path == "/props" else build_error(404, "Not Found")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
        path = urlsplit(self.path).path
        self.server.requests.append((path, self.headers, body))
        response = self.server.route_request(path, body)
        response = response if isinstance(response, Response) else Response(response)
        if isinstance(response.body, list):
            content_type = "text/event-stream"
            content = "".join(f"data: {json.dumps(event)}\n\n" for event in response.body)
        else:
            content_type, content = "application/json", json.dumps(response.body)
        self.send_response(response.status, response.reason)
        for name, value in {"content_type": content_type, **response.headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(content.encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass
