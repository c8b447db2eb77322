"""Rewards: plain functions that give each of a batch of replies a number, built on the core's scanner."""

from sayable_training.rewards.attempt import Attempt, Reward
from sayable_training.rewards.paper import paper_reward
from sayable_training.rewards.speech import speech_reward

REWARDS: dict[str, Reward] = {"paper": paper_reward, "speech": speech_reward}

__all__ = ["REWARDS", "Attempt", "Reward", "paper_reward", "speech_reward"]
