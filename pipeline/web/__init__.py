"""The HTTP API, the page and the metrics, for either runtime."""
