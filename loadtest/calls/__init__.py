"""A load test that behaves like callers. Run it as `python -m loadtest.calls URL`."""
