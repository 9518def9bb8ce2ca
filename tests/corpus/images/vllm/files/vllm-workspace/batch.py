"""Completes the prompts on standard input, with no server."""

import sys

from vllm import LLM

if __name__ == "__main__":
    model = LLM(model="/models/chat")
    for answer in model.generate(sys.stdin.read().splitlines()):
        print(answer.outputs[0].text)
