# Steers tone, with the DPO settings of "Parser-Validated Minimal-Pair Preferences for DPO". It doesn't lose the lists,
# so for a voice agent go on from an adapter that does: --set adapter=my-voice
lora:
  rank: 16
  alpha: 32
stages:
  minimal:
    max_examples: 200
  dpo:
    kind: minimal-dpo
    learning_rate: 5.0e-5
    schedule: cosine
    batch_size: 16
    beta: 0.1
    sft_weight: 1.0 # not in the paper, but without it a small model ends up writing "please please please"
    dropout: 0.05
    max_steps: 200
    check_steps: 10
    patience: 2
report:
  prompted_base: false
