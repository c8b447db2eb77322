"""Chat completions: what callers may ask, and how replies are repaired and relayed."""
