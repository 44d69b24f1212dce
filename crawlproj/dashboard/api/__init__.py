"""The JSON API. One table of endpoints gives its routes, their checks and its OpenAPI description."""
