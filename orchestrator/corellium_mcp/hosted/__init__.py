"""The shared service on HTTP: `serve --http`."""
