"""`countersign doctor`: checks that a workspace can work. It changes and spends nothing."""
