"""What the callers say, and the agent's system prompt. All of it is model-written."""

_DEPARTMENTS = ("broadband", "mobile", "television", "billing", "delivery", "repairs", "returns", "business")
_RULES = (
    "When a caller asks about {0}, confirm what they need before you give advice.",
    "The {0} team answers from eight in the morning until six in the evening, on every day but Sunday.",
    "Never promise a refund for {0}. Say that a colleague will review the case within two working days.",
    "If the caller has already tried the usual fix for {0}, don't ask them to try it again.",
    "Prices for {0} include tax, and you must not guess a price that the caller hasn't been quoted.",
)
# About 900 tokens, as the prompts of real voice agents are.
SYSTEM_PROMPT = "You answer the phone for a home internet company. " + " ".join(
    rule.format(department) for department in _DEPARTMENTS for rule in _RULES
)

OPENINGS = (
    "My internet keeps dropping out. What can I do?",
    "How do I reset my router?",
    "My bill is higher than last month. Why might that be?",
    "I'm moving house soon. What do I need to do?",
    "How can I get better Wi-Fi upstairs?",
    "What should I think about before I switch plans?",
    "The picture on my television keeps freezing.",
    "How do I send back a faulty modem?",
    "How can I keep my children safe online?",
    "I think someone else is using my network.",
    "What are some ways to use less mobile data?",
    "How do I set up the new router that you sent me?",
)
FOLLOW_UPS = (
    "Can you walk me through that?",
    "I tried that already. What else is there?",
    "What are my other options?",
    "How long will that take?",
    "What should I have ready?",
    "Any tips so that it doesn't happen again?",
    "Sorry, what do I do first?",
    "And what if that doesn't work?",
)
