"""`countersign import`: brings in a domain's past metrics, logs, snapshots and proposals."""
