# Loses the lists in a few minutes on a laptop, by imitating spoken replies.
stages:
  answer:
    max_examples: 96
  sft:
    add_bundled: true
    max_examples: 320
report:
  prompts: 60
  checks: 40
  prompted_base: false
