"""Non-personalized, closed-form and matrix factorization baselines."""
