"""What runs and recordings store, and the comparisons, charts and reports that are made from that."""
