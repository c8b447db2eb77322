# DPO alone: spoken replies are preferred to the model's own written ones.
stages:
  answer:
    max_examples: 320
  contrast:
    max_examples: 400
  dpo:
    learning_rate: 3.0e-4
    sft_weight: 1.0 # with 0.2, both sides sank, and replies lost their content
