"""Named streams: records go to the log, then into a summary, from which estimates are fitted."""
