"""Checks that a workspace can do its work. Changes nothing and spends nothing."""
