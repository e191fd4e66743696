"""The HTTP server: sign-in, limits and the routes that are no pages."""
