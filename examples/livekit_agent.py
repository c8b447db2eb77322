"""A LiveKit agent that you type to. A line typed during a reply interrupts it.

python examples/livekit_agent.py [--tools]
"""

import argparse
import asyncio
import os
import sys

from livekit.agents import Agent, AgentSession, function_tool
from livekit.plugins import openai

parser = argparse.ArgumentParser()
parser.add_argument("--model", default="voice")
parser.add_argument("--url", default="http://127.0.0.1:8080/v1")
parser.add_argument("--tools", action="store_true", help="needs vLLM and a model that can call tools")
args = parser.parse_args()


@function_tool
async def opening_hours(day: str) -> str:
    """When the shop is open on a day of the week."""
    return "closed" if day.lower() == "sunday" else "nine to five"


class Assistant(Agent):
    async def transcription_node(self, text, model_settings):
        async for piece in text:
            print(piece, end="", flush=True)
            yield piece
        print(flush=True)


async def main():
    llm = openai.LLM(model=args.model, base_url=args.url, api_key=os.environ.get("SAYABLE_API_KEY") or "none")
    # For a call, give the session your `stt` and `tts`, leave out `vad` and `turn_handling`, and start it with a room.
    async with AgentSession(
        llm=llm,
        tts_text_transforms=None,  # The text is already speakable, and LiveKit's filters would hold some of it back.
        vad=None,
        turn_handling={"turn_detection": None},
    ) as session:
        tools = [opening_hours] if args.tools else []
        await session.start(Assistant(instructions="You answer the phone for a bicycle shop.", tools=tools))
        reply = session.generate_reply(instructions="Greet the caller in one sentence.")
        while line := await asyncio.to_thread(sys.stdin.readline):
            await session.interrupt()
            reply = session.generate_reply(user_input=line.strip())
        await reply


asyncio.run(main())
