"""The dashboard: pages drawn on the server, with no build step and nothing loaded from elsewhere."""
