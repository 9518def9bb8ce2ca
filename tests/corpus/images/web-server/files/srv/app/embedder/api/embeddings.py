"""Takes a row of features, and answers with its embedding."""

from fastapi import APIRouter

from ..model import embed

router = APIRouter()


@router.post("/embeddings")
def create(features: list[float]) -> list[float]:
    return embed(features)
