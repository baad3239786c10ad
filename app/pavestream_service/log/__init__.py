"""The durable log. A stream is its records, in order; everything else is computed from them."""
