"""A small engine with vLLM's routes, for laptops and tests. It runs in a process of its own."""
