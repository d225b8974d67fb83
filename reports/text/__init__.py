"""The generated text of a report: captions, summaries and warnings."""
