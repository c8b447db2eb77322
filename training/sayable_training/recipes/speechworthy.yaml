# The loop of "Speechworthy Instruction-tuned Language Models", sized for a laptop: pairs, a reward model, then PPO.
# The paper's pairs are labelled by listeners. These are labelled by rule, unless you bring a study's export:
#   --set sample=false --set 'data=[prompts.jsonl, judged.jsonl]'
stages:
  sample:
    pairs: 300
    max_tokens: 112
    judge: rule
  reward-model:
    layers: 8
    epochs: 2
  ppo:
    reward:
      reward-model: 0.5
      speech: 1.0
    max_steps: 24
    max_tokens: 96
    learning_rate: 1.0e-3
