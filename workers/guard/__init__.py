"""The agent-file-guard hook: what an AI employee's tools may not do."""
