"""A model for Claude Code and Codex, which calls `corellium_run` once and keeps the answer."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

RUN = "mcp__corellium__corellium_run"
MOST_SEARCHES = 200


def anthropic_events(model, request):
    blocks = [
        block for message in request["messages"] for block in message["content"] if isinstance(block, dict)
    ]
    answers = [block for block in blocks if block.get("tool_use_id") == "run"]
    tools = [tool["name"] for tool in request.get("tools", [])]
    call = None
    if answers:
        model.heard = json.dumps(answers)
    elif RUN in tools:
        call = ("run", RUN, {"code": model.script})
    elif "ToolSearch" in tools and len(blocks) < MOST_SEARCHES:
        call = (f"search{len(blocks)}", "ToolSearch", {"query": f"select:{RUN}"})
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}
    if call:
        block = {"type": "tool_use", "id": call[0], "name": call[1], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[2])}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {
        "id": f"m{len(blocks)}",
        "role": "assistant",
        "model": request["model"],
        "content": [],
        "usage": usage,
    }
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use" if call else "end_turn"},
            "usage": usage,
        },
        {"type": "message_stop"},
    ]


def openai_events(model, request):
    item = {"type": "function_call", "call_id": "run", "namespace": "mcp__corellium", "name": "corellium_run"}
    item["arguments"] = json.dumps({"code": model.script})
    if answers := [given for given in request["input"] if given.get("type") == "function_call_output"]:
        model.heard = json.dumps(answers)
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
    return [
        {"type": "response.created", "response": {"id": "r"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "r"}},
    ]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        events_of = {"/v1/messages": anthropic_events, "/v1/responses": openai_events}.get(
            self.path.partition("?")[0]
        )
        if not events_of:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for event in events_of(self.server, request):
            self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass


@contextmanager
def scripted_model(script):
    """Gives a server with `url`, and `heard`: the tool's answer as the model got it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as model:
        model.url, model.script, model.heard = f"http://127.0.0.1:{model.server_port}", script, ""
        threading.Thread(target=model.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield model
        finally:
            model.shutdown()
