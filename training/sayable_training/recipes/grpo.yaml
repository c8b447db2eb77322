# GRPO alone: it needs only prompts, and no teacher.
stages:
  grpo:
    max_steps: 30
    learning_rate: 5.0e-4
