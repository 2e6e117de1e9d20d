"""The Evolver audits a domain's rules and proposes small changes to them."""
