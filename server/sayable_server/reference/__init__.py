"""The OpenAPI description of the server, at `/openapi.json`."""
