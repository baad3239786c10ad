"""HTTP and WebSocket. A route parses, makes one call and serialises."""
