"""What operators do, written once for the command line, the RPC and the pages."""
