"""Streams one reply with the OpenAI SDK, a sentence at a time, as a speech engine wants it.

python examples/openai_sdk.py "How do I reset my router?"
"""

import argparse
import os

from openai import OpenAI

parser = argparse.ArgumentParser()
parser.add_argument("question")
parser.add_argument("--model", default="voice")
parser.add_argument("--url", default="http://127.0.0.1:8080/v1")
args = parser.parse_args()

client = OpenAI(base_url=args.url, api_key=os.environ.get("SAYABLE_API_KEY") or "none")
stream = client.chat.completions.create(
    model=args.model,
    messages=[{"role": "user", "content": args.question}],
    stream=True,
    extra_headers={"X-Sayable-Chunk": "sentence"},
)
with stream:  # Leaving this block early interrupts the reply, and the engine stops writing it.
    for chunk in stream:
        if sentence := chunk.choices[0].delta.content:
            print(sentence.strip(), flush=True)  # Hand it to your speech engine here.
