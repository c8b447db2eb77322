"""A Pipecat bot that you type to. A line typed during a reply interrupts it.

python examples/pipecat_bot.py [--tools]
"""

import argparse
import asyncio
import os
import sys

from loguru import logger
from pipecat.frames.frames import (
    InterruptionFrame,
    LLMFullResponseEndFrame,
    LLMMessagesAppendFrame,
    LLMRunFrame,
    LLMTextFrame,
)
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import LLMContextAggregatorPair, LLMUserAggregatorParams
from pipecat.processors.frame_processor import FrameProcessor
from pipecat.services.llm_service import FunctionCallParams
from pipecat.services.openai.llm import OpenAILLMService
from pipecat.turns.user_turn_strategies import ExternalUserTurnStrategies
from pipecat.workers.runner import WorkerRunner

parser = argparse.ArgumentParser()
parser.add_argument("--model", default="voice")
parser.add_argument("--url", default="http://127.0.0.1:8080/v1")
parser.add_argument("--tools", action="store_true", help="needs vLLM and a model that can call tools")
args = parser.parse_args()
logger.configure(handlers=[{"sink": sys.stderr, "level": "WARNING"}])


async def opening_hours(params: FunctionCallParams, day: str):
    """When the shop is open on a day of the week."""
    await params.result_callback("closed" if day.lower() == "sunday" else "nine to five")


class Printer(FrameProcessor):
    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        if isinstance(frame, LLMTextFrame):
            print(frame.text, end="", flush=True)
        elif isinstance(frame, LLMFullResponseEndFrame):
            print(flush=True)
        await self.push_frame(frame, direction)


async def main():
    llm = OpenAILLMService(
        base_url=args.url,
        api_key=os.environ.get("SAYABLE_API_KEY") or "none",
        settings=OpenAILLMService.Settings(
            model=args.model, system_instruction="You answer the phone for a bicycle shop."
        ),
    )
    context = LLMContext([{"role": "developer", "content": "Greet the caller in one sentence."}])
    if args.tools:
        context.set_tools([opening_hours])
    typed_turns = LLMUserAggregatorParams(user_turn_strategies=ExternalUserTurnStrategies())
    user, assistant = LLMContextAggregatorPair(context, user_params=typed_turns)
    # For a call: [transport.input(), stt, user, llm, tts, transport.output(), assistant], without `typed_turns`.
    worker = PipelineWorker(Pipeline([user, llm, Printer(), assistant]), cancel_on_idle_timeout=False)

    @worker.event_handler("on_pipeline_started")
    async def converse(worker, frame):
        await worker.queue_frame(LLMRunFrame())
        while line := await asyncio.to_thread(sys.stdin.readline):
            turn = LLMMessagesAppendFrame([{"role": "user", "content": line.strip()}], run_llm=True)
            await worker.queue_frames([InterruptionFrame(), turn])
        await worker.stop_when_done()

    runner = WorkerRunner(handle_sigint=False)
    await runner.add_workers(worker)
    await runner.run()


asyncio.run(main())
