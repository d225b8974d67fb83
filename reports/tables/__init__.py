"""The tables of a report, and their Markdown and CSV output."""
