"""Trains a small classifier for a few steps on random pictures."""

import argparse

import torch
from network import classifier


def choose_device():
    try:
        torch.cuda.init()
    except RuntimeError as error:
        print("Training on the CPU:", error)
        return "cpu"
    return "cuda"


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--steps", type=int, default=2)
    steps = parser.parse_args().steps

    device = choose_device()
    model = classifier().to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for step in range(steps):
        pictures = torch.rand(4, 3, 32, 32, device=device)
        labels = torch.randint(10, (4,), device=device)
        loss = torch.nn.functional.cross_entropy(model(pictures), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"step {step} on {device}: loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
