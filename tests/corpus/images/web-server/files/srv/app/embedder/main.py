"""The application."""

from fastapi import FastAPI

from embedder.api import embeddings

app = FastAPI()
app.include_router(embeddings.router)
