"""The one form of an answer, and the text, JSON and HTML that are drawn from it."""
