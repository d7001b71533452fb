"""The private listener: the RPC, the metrics and the dashboard."""
