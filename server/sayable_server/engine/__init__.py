"""The inference engine, reached over vLLM's HTTP API, and the child process that may run it."""
