"""The command line."""

import click

from . import model


@click.group()
def main():
    pass


@main.command()
@click.option("--rounds", default=2)
def train(rounds):
    click.echo(f"grew {model.fit(rounds).num_boosted_rounds()} trees")
