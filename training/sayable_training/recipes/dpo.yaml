# DPO alone: spoken replies are preferred to the model's own written ones.
stages:
  answer:
    max_examples: 320
  contrast:
    max_examples: 400
  dpo:
    learning_rate: 1.0e-3
    # With a lower beta or weight, fluent text sinks with the rejected side, and replies lose their content.
    beta: 0.3
    sft_weight: 1.0
