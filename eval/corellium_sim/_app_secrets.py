"""What the example app both stores and sends, for an engineer to find."""

USERNAME = "analyst-1@example.com"
PASSWORD = "correct-horse-battery"
SESSION_TOKEN = "demo-session-4f9a1c"
