"""Where released modules are now."""

MOVES = {
    "analysis.findings": "analysis._traffic",
    "artifact_calls": "conversation._artifact_calls",
    "capture": "artifacts._writing",
    "downloads": "upstream._downloads",
    "facts": "policy._circumstances",
    "folders": "channel._folders",
    "frames": "channel._frames",
    "http1": "_retired",
    "images": "conversation._images",
    "ledger": "audit._ledger",
    "local_files": "inputs._local",
    "messages": "calls._messages",
    "resolve": "calls._resolve",
    "routes": "calls._routes",
    "scope": "policy._scope",
    "sources": "inputs._loader",
    "transport": "upstream._connections",
}
