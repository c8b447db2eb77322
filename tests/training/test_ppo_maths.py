"""PPO's formulas against examples worked on paper, and the policy against a plain pass through the model."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from peft import LoraConfig, get_peft_model
from torch import tensor

from sayable_training import models
from sayable_training.passes import head_input, passes
from sayable_training.ppo import maths
from sayable_training.ppo.policy import Policy
from tests.support.tiny_model import make_tiny_model

MASK = tensor([[True, True, True], [True, True, False]])
PADDING = math.nan  # it would spoil any result that it reached


def assert_close(actual, expected):
    torch.testing.assert_close(actual, tensor(expected), atol=1e-5, rtol=1e-5)


def test_each_token_pays_for_its_kl_and_the_last_real_one_earns_the_score():
    log_ratios = tensor([[0.5, -1.0, 2.0], [1.0, 3.0, PADDING]])
    rewards = maths.token_rewards(tensor([1.0, -2.0]), log_ratios, MASK, beta=0.1)
    assert_close(rewards, [[-0.05, 0.1, -0.2 + 1], [-0.1, -0.3 - 2, 0]])


def test_gae_matches_a_worked_example_and_ignores_padding():
    rewards, values = tensor([[0, 0.5, 1], [-1, 2, PADDING]]), tensor([[0.5, 0.2, 0.4], [1, 0.5, PADDING]])
    advantages, returns = maths.gae(rewards, values, MASK, gamma=0.9, lam=0.5)
    # Surprises are r + 0.9 V' - V: (-0.32, 0.66, 0.6) and (-1.55, 1.5). Each takes 0.45 of the next advantage:
    # 0.66 + 0.45 * 0.6 = 0.93, -0.32 + 0.45 * 0.93 = 0.0985, and -1.55 + 0.45 * 1.5 = -0.875.
    assert_close(advantages, [[0.0985, 0.93, 0.6], [-0.875, 1.5, 0]])
    assert_close(returns, [[0.5985, 1.13, 1], [0.125, 2, 0]])


@given(st.lists(st.tuples(st.floats(-1, 1), st.floats(-1, 1)), min_size=1, max_size=8), st.floats(0, 1))
def test_gae_is_the_weighted_mean_of_the_n_step_returns(steps, lam):
    rewards, values = (list(column) for column in zip(*steps, strict=True))
    length, gamma = len(steps), 0.9
    looks = [sum(gamma**k * rewards[k] for k in range(n)) + gamma**n * [*values, 0][n] for n in range(1, length + 1)]
    weights = [(1 - lam) * lam**n for n in range(length - 1)] + [lam ** (length - 1)]
    _, returns = maths.gae(tensor([rewards]), tensor([values]), torch.ones(1, length).bool(), gamma, lam)
    assert float(returns[0, 0]) == pytest.approx(float(tensor(weights) @ tensor(looks)), abs=1e-5)


@pytest.mark.parametrize(
    ("ratio", "advantage", "loss", "gradient"),
    [
        (1.1, 2.0, -2.2, -2.2),
        (1.5, 2.0, -2.4, 0.0),  # a good token has risen enough
        (0.5, 2.0, -1.0, -1.0),  # a good token fell, and is pulled back
        (0.5, -2.0, 1.6, 0.0),  # a bad token has fallen enough
        (1.5, -2.0, 3.0, 3.0),  # a bad token rose, and is pushed back
    ],
)
def test_the_policy_loss_is_clipped_only_where_the_move_helped(ratio, advantage, loss, gradient):
    log_prob = tensor(math.log(0.4 * ratio), requires_grad=True)
    actual = maths.policy_loss(log_prob, tensor(math.log(0.4)), tensor(advantage), clip=0.2)
    actual.backward()
    assert (actual.item(), log_prob.grad.item()) == pytest.approx((loss, gradient), abs=1e-5)


@pytest.mark.parametrize(
    ("value", "loss", "gradient"),
    [
        (1.1, 0.405, -0.9),  # (2 - 1.1)^2 / 2
        (1.9, 0.32, 0.0),  # held at 1.2
        (0.5, 1.125, -1.5),  # the wrong way is never forgiven
        (3.0, 0.5, 1.0),  # nor is overshooting
    ],
)
def test_the_value_loss_is_clipped_only_where_the_move_helped(value, loss, gradient):
    value = tensor(value, requires_grad=True)
    actual = maths.value_loss(value, old_values=tensor(1.0), returns=tensor(2.0), clip=0.2)
    actual.backward()
    assert (actual.item(), value.grad.item()) == pytest.approx((loss, gradient), abs=1e-5)


def test_a_score_is_measured_against_the_other_replies_to_its_prompt():
    scores = tensor([1.0, 2, 6, 10, 10, 10])
    assert_close(maths.against_siblings(scores, 3), [-3, -1.5, 4.5, 0, 0, 0])
    assert torch.equal(maths.against_siblings(scores, 1), scores)


def test_whitening_uses_the_real_tokens_alone_and_survives_equal_advantages():
    advantages = tensor([[0.0, 3, 3], [3, 6, 99]])
    assert_close(maths.whiten(advantages, advantages[MASK])[MASK], [-(2.5**0.5), 0, 0, 0, 2.5**0.5])
    assert_close(maths.whiten(tensor([2.0]), tensor([2.0])), [0.0])


def test_a_pass_holds_as_many_rows_as_fit_when_padded_and_always_one():
    rows = [(0,) * length for length in (2, 5, 3, 30, 1, 1)]
    assert list(passes(range(6), rows, 10)) == [[0, 1], [2], [3], [4, 5]]


@pytest.mark.parametrize(
    ("architecture", "settings"),
    [("llama", {}), ("granite", {"logits_scaling": 4.0}), ("gemma2", {"final_logit_softcapping": 2.0, "head_dim": 8})],
)
def test_the_policy_scores_reply_tokens_as_a_plain_pass_does(tmp_path, monkeypatch, architecture, settings):
    monkeypatch.setattr(models, "best_dtype", lambda _: torch.float32)
    base = models.load_model(make_tiny_model(tmp_path, architecture, **settings))
    model = get_peft_model(base, LoraConfig(target_modules="all-linear", init_lora_weights=False))
    policy = Policy(model, temperature=0.7)
    torch.nn.init.normal_(policy.value_head.weight)
    # Shared openings, unequal lengths, and a stop token that is also the padding token.
    rows, lengths = [(0, 5, 6, 7, 8, 1), (0, 5, 6, 9), (0, 4, 1), (0, 5, 6, 7, 8, 1)], [3, 1, 2, 3]
    log_probs, values = (flat.split(lengths) for flat in policy(rows, lengths))
    for row, length, own_log_probs, own_values in zip(rows, lengths, log_probs, values, strict=True):
        tokens = tensor(row, device=model.device)
        output = model(input_ids=tokens[None], output_hidden_states=True)
        before = slice(-length - 1, -1)
        expected = (output.logits[0, before] / 0.7).log_softmax(-1).gather(1, tokens[-length:, None])[:, 0]
        torch.testing.assert_close(own_log_probs, expected, atol=1e-3, rtol=1e-3)
        expected = policy.value_head(head_input(output.hidden_states[-1][0, before]))[:, 0]
        torch.testing.assert_close(own_values, expected, atol=1e-3, rtol=1e-3)
