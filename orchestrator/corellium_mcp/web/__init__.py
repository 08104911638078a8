"""The shared service's pages: what a person does in a browser, and a model cannot."""
