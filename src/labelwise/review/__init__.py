"""What to doubt, what to label next, the review page, and writing a table back."""
