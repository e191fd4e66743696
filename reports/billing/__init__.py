"""Chargeback: usage priced by month, and statements that never change once closed."""
