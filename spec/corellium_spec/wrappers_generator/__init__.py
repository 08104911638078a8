"""Writes `wrappers.json` and `docs/script-api.md` from the client's TypeScript. Needs a checkout and the `dev` extra."""
