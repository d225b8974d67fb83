"""Evaluation: from ranked lists to the tables that a run stores."""
