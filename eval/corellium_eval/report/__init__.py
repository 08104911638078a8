"""From scores to tables, intervals and charts."""
