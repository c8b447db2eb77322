# Shows in a minute that sampling, a reward model and PPO run on this machine. Its adapter has learned next to nothing.
model: HuggingFaceTB/SmolLM2-135M-Instruct
stages:
  sample:
    pairs: 32
    temperatures: [0.7]
    max_tokens: 40
    judge: rule
  reward-model:
    layers: 4
    epochs: 1
  ppo:
    reward:
      reward-model: 0.5
      speech: 1.0
    max_steps: 3
    batch_size: 4
    generations: 2
    minibatches: 2
    max_tokens: 40
report:
  prompts: 0
