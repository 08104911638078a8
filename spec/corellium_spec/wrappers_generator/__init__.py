"""Writes `wrappers.json` and `docs/script-api.md` from the client's TypeScript, in a checkout."""
