"""Brings a domain's past in: metrics in any usual form, logs, snapshots and old proposals."""
