"""A reward learned from preference pairs: `scorer` is the model, `trainer` fits it, and `saved` is its folder."""
