format: 1
model: HuggingFaceTB/SmolLM2-360M-Instruct
adapter: null
data: bundled
held_out: 0.1
teacher: HuggingFaceTB/SmolLM2-1.7B-Instruct
seed: 0
lora:
  rank: 8
  alpha: 16
  modules: all-linear
stages:
  answer:
    kind: answer
    max_examples: 400
    max_tokens: 112
    tries: 1
  sft:
    kind: sft
    learning_rate: 0.001
    schedule: linear
    batch_size: 8
    epochs: 1.0
    max_steps: null
    max_examples: 720
    max_prompt_tokens: 2048
    checkpoint_seconds: 60.0
    add_bundled: true
    only_speakable: true
  grpo:
    kind: grpo
    learning_rate: 0.0002
    schedule: linear
    batch_size: 8
    epochs: 1.0
    max_steps: 40
    max_examples: null
    max_prompt_tokens: 2048
    checkpoint_seconds: 60.0
    reward:
      speech: 1.0
    generations: 4
    temperature: 0.7
    max_tokens: 128
    beta: 0.0
    loss: dapo
report:
  prompts: 0
  checks: 100
  prompted_base: true
  each_stage: false
