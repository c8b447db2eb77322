"""Starts the embedded engine. Its flags have the names of vLLM's, and go after `--` in `sayable serve`."""

import argparse
import os
import sys

from aiohttp import web

from sayable.errors import SayableError
from sayable_server import logs
from sayable_server.settings import MEGABYTE


def main() -> None:
    parser = argparse.ArgumentParser(prog="the embedded engine", description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--device", default="auto", help="cpu, cuda, cuda:1, mps (default: CUDA where there is one)")
    parser.add_argument("--dtype", default="auto", choices=["auto", "bfloat16", "float16", "float32"])
    parser.add_argument("--max-model-len", type=_positive, help="the context length (default: the model's)")
    parser.add_argument("--max-num-seqs", type=_positive, default=16, help="replies that run at once (default: 16)")
    parser.add_argument("--prefix-cache-mb", type=int, default=1024, help="memory for past turns (default: 1024)")
    args = parser.parse_args()
    # By default torch's threads spin for long while they wait, which is many times slower once a core is shared.
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
    logs.configure("text", "warning")  # Python's own default would print an exception's message, with a caller's words.
    try:
        app = _load(args)
    except Exception as error:  # torch and transformers have many kinds, for a wrong device, model or package.
        sys.exit(f"The embedded engine can't load {args.model}: {error}")
    web.run_app(
        app,
        host="127.0.0.1",
        port=args.port,
        print=None,
        access_log=None,
        handler_cancellation=True,
        handle_signals=False,
    )


def _positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def _load(args: argparse.Namespace) -> web.Application:
    # These take seconds to import, which a wrong flag shouldn't wait for.
    from transformers import AutoTokenizer

    from sayable_server.embedded.api import Api
    from sayable_server.embedded.cache import PrefixCache
    from sayable_server.embedded.model import BatchedModel
    from sayable_server.embedded.scheduler import Scheduler

    tokenizer = AutoTokenizer.from_pretrained(args.model)
    if not tokenizer.chat_template:
        raise SayableError("it has no chat template. Choose a chat or instruct model.")
    model = BatchedModel(args.model, args.device, args.dtype)
    scheduler = Scheduler(model, PrefixCache(max(args.prefix_cache_mb, 0) * MEGABYTE), args.max_num_seqs)
    scheduler.start()
    longest = model.config.max_position_embeddings
    api = Api(args.model, model, tokenizer, scheduler, min(args.max_model_len or longest, longest))
    return api.application(os.environ.get("VLLM_API_KEY"))


if __name__ == "__main__":
    main()
