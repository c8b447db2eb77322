# The reference adapter. Imitation sets the style, then the speech reward makes wording easier and keeps the answer.
stages:
  answer:
    max_examples: 400
  sft:
    add_bundled: true
    max_examples: 640
  grpo:
    max_steps: 80
