"""The real server on bare pipes, for what no well-behaved client would do."""

import itertools
import json

HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


class Wire:
    """Leaving it closes the server's stdin, and waits for it to exit."""

    def __init__(self, cli, *arguments, env=None):
        self.child = cli.start(*arguments, env=env)
        self._numbers = itertools.count(1)

    def __enter__(self):
        self.send("initialize", HELLO)
        self.read()
        self.write('{"jsonrpc": "2.0", "method": "notifications/initialized"}')
        return self

    def __exit__(self, *_):
        with self.child:
            try:
                self.child.stdin.close()
                self.child.wait(60)
                self.stderr = self.child.stderr.read()
                self.unread = "" if self.child.stdout.closed else self.child.stdout.read()
            finally:
                self.child.kill()
        assert "Traceback" not in self.stderr, self.stderr

    def write(self, line):
        self.child.stdin.write(line + "\n")
        self.child.stdin.flush()

    def read(self):
        return json.loads(self.child.stdout.readline())

    def send(self, method, params):
        self.write(
            json.dumps({"jsonrpc": "2.0", "id": next(self._numbers), "method": method, "params": params})
        )

    def send_run(self, **arguments):
        self.send("tools/call", {"name": "corellium_run", "arguments": arguments})

    def next_reply(self):
        return json.loads(self._next_text())

    def run(self, **arguments):
        self.send_run(**arguments)
        return self.next_reply()

    def search(self, query):
        self.send("tools/call", {"name": "corellium_search", "arguments": {"query": query}})
        return self._next_text()

    def _next_text(self):
        return self.read()["result"]["content"][0]["text"]
