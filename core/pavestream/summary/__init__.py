"""What a stream keeps: exact totals, a sample and a regular paving."""
