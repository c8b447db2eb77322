# DPO alone: spoken replies are preferred to the model's own written ones.
stages:
  answer:
    max_examples: 320
  contrast:
    max_examples: 400
  dpo:
    learning_rate: 3.0e-4
    sft_weight: 0.2
