"""Proximal policy optimisation with LoRA: `maths` has the formulas, `policy` the model, and `trainer` one step."""
