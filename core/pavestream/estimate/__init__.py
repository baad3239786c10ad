"""What a query reads: an immutable density fitted from a summary."""
