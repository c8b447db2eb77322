# The reference adapter. Imitation sets the style, then the speech reward keeps replies on the answer.
stages:
  answer:
    max_examples: 400
  sft:
    add_bundled: true
    max_examples: 720
  grpo:
    max_steps: 40
