"""Any measure by any grouping, over any period."""
