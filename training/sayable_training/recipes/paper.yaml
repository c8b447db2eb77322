# The settings of Bodea's "TTS-Optimized Language Generation via Reinforcement Learning from Synthetic Preference
# Signals", for comparison. They take hours, and nothing in their reward stops replies from growing.
# The paper's models are gated. To use them too, add:
#   --set model=meta-llama/Llama-3.2-1B-Instruct --set teacher=meta-llama/Llama-3.2-3B-Instruct
lora:
  rank: 16
  alpha: 32
stages:
  rewrite:
    max_examples: 500
    only_pairs: true
  grpo:
    reward: paper
    beta: 0.2
    learning_rate: 1.0e-5
    epochs: 3
    batch_size: 2 # prompts, so 8 completions a step: 675 steps for the paper's 450 prompts
    generations: 4
    max_tokens: 256
    temperature: 0.7
