"""A loopback server for text chat completions. `reply(prompt, seed)` gives a text, or a status and a body."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def fault_in(body):
    """What OpenAI's SDK documents as invalid in a request for a chat completion."""
    from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming as Params

    unknown = body.keys() - Params.__annotations__.keys()
    faults = {
        f"unknown fields {unknown}": unknown,
        "model and messages are required": not (body.get("model") and body.get("messages")),
        "temperature must be between 0 and 2": not 0 <= body.get("temperature", 1) <= 2,
        "seed must be an integer": type(body.get("seed", 0)) is not int,
    }
    return next((fault for fault, present in faults.items() if present), None)


class ChatServer(ThreadingHTTPServer):
    def __init__(self, reply):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.reply, self.calls, self.keys = reply, [], set()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path != "/v1/chat/completions":
            return self._send(404, {"error": {"message": "no such route"}})
        if fault := fault_in(body):
            return self._send(400, {"error": {"message": fault}})
        self.server.calls.append(body)
        self.server.keys.add(self.headers["Authorization"])
        reply = self.server.reply(body["messages"][-1]["content"], body["seed"])
        if isinstance(reply, tuple):
            return self._send(*reply)
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": reply}}
        completion = {"id": "1", "object": "chat.completion", "model": body["model"], "choices": [choice]}
        return self._send(200, completion | {"usage": {"prompt_tokens": 100, "completion_tokens": 10}})

    def _send(self, status, body):
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
