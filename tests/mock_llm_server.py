"""A mock OpenAI-compatible endpoint on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def create_completion(content, finish_reason="stop"):
    choice = {"message": {"role": "assistant", "content": content}, "finish_reason": finish_reason}
    return (
        200,
        json.dumps({"choices": [choice], "usage": {"prompt_tokens": 9, "completion_tokens": 1}}),
        {},
    )


class MockLlmServer:
    """`respond(request)` returns the reply text, (status, body, headers), or None to disconnect."""

    def __init__(self, respond, tls_context=None, port=0):
        self.requests = []
        endpoint = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                request["key"] = self.headers["Authorization"]
                request["question"] = request["messages"][-1]["content"].split("[Query]")[-1]
                endpoint.requests.append(request)
                if (reply := respond(request)) is None:
                    return
                status, body, headers = (
                    create_completion(reply) if isinstance(reply, str) else reply
                )
                self.send_response(status)
                for name, value in {**headers, "Content-Length": len(body.encode())}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body.encode())

            def log_message(self, *_):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 64

        self.server = Server(("127.0.0.1", port), Handler)
        if tls_context:
            self.server.socket = tls_context.wrap_socket(self.server.socket, server_side=True)
        url = f"{'https' if tls_context else 'http'}://127.0.0.1:{self.server.server_port}/v1"
        self.options = ["--llm", "m", "--llm-url", url]

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=(0.01,)).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()
