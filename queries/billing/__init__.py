"""What usage costs, what the books say was billed, and what is left of budgets."""
