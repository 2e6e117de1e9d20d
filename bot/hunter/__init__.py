"""The Hunter works in four steps: plan, hunt and prove, land, report."""
