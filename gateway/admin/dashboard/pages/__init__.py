"""One file for each part of the dashboard. A view takes a PageRequest, and returns a page or a redirect."""
