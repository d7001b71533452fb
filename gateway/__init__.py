"""The network side: the webhook, the RPC, the dashboard, the proxy for bots, the relay and the edge."""
