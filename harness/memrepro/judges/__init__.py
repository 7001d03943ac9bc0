"""Putting stored answers to judges: rejudging a result, and measuring a judge."""
