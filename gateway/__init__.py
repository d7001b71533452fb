"""Everything that listens: webhook, relay client, RPC and dashboard."""
