"""What the shared service keeps beside its runs: artifacts, uploads and the audit chain."""
