"""What the content roles hand to one another: stock, plans, drafts and the queue."""
