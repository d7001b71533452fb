"""The dashboard. Its pages are rendered on the server, need no build step, and use no other site."""
