"""A document service whose workers share one folder. With FastAPI and uvicorn installed:

    uvicorn service:app --app-dir examples --workers 3
    curl --data-binary @README.md 'localhost:8000/ann/documents?name=README.md'
    curl localhost:8000/ann/documents

It has no accounts: whoever can reach it can act as any user.
"""

import os
import re
import time
from contextlib import asynccontextmanager
from typing import Annotated

from fastapi import FastAPI, Header, HTTPException, Path, Query, Request
from fastapi.responses import JSONResponse, StreamingResponse

import lsmkv
from lsmkv import keys

LARGEST = 100 << 20
PIECE = 256 << 10
ID = "^[0-9a-f]{32}$"
Id = Annotated[str, Path(pattern=ID)]
After = Annotated[str | None, Query(pattern=ID)]
Limit = Annotated[int, Query(ge=1, le=1000)]


@asynccontextmanager
async def lifespan(app):
    async with await lsmkv.aio.open(os.environ.get("FOLDER", "service-db"), shared=True) as db:
        families = {"a": None, "o": {"is_mob": True}}  # attributes, and the object itself
        documents = await db.create_table("documents", families, exist_ok=True)
        feed = await db.create_table("feed", ["a"], exist_ok=True)
        yield {"db": db, "documents": documents, "feed": feed}


app = FastAPI(lifespan=lifespan)


@app.exception_handler(lsmkv.StorageError)
async def try_again(request, error):
    """Such as when the worker that ran the engine died during a write."""
    return JSONResponse({"detail": "try again"}, 503, {"Retry-After": "1"})


def new_id():
    """The time in microseconds, reversed so that later ids sort first, and some random bytes."""
    return (keys.reverse_time(time.time_ns() // 1000) + os.urandom(8)).hex()


async def page(table, prefix, after, limit):
    rows = table.scan(
        prefix=prefix, after=after and prefix + after.encode(), columns="a", limit=limit
    )
    return [
        {"id": row[len(prefix) :].decode()} | {c[2:].decode(): v.decode() for c, v in data.items()}
        async for row, data in rows
    ]


@app.post("/{user}/documents", status_code=201)
async def upload(request: Request, user: str, name: str):
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > LARGEST:
            raise HTTPException(413, f"a document may have {LARGEST:,} bytes")
    id = new_id()
    async with request.state.db.batch() as batch:  # both rows, or neither
        batch.put("documents", keys.pack(user) + id.encode(), {"a:name": name, "o:body": body})
        batch.put("feed", new_id(), {"a:user": user, "a:action": "upload", "a:document": id})
    return {"id": id}


@app.get("/{user}/documents")
async def newest(request: Request, user: str, after: After = None, limit: Limit = 20):
    return await page(request.state.documents, keys.pack(user), after, limit)


@app.get("/feed")
async def feed(request: Request, after: After = None, limit: Limit = 20):
    return await page(request.state.feed, b"", after, limit)


@app.get("/{user}/documents/{id}")
async def download(request: Request, user: str, id: Id, range: Annotated[str, Header()] = ""):
    try:
        file = await request.state.documents.open_value(keys.pack(user) + id.encode(), "o:body")
    except KeyError:
        raise HTTPException(404) from None
    size = await file.seek(0, os.SEEK_END)
    start, stop, headers = 0, size, {"Accept-Ranges": "bytes"}
    if asked := re.fullmatch(r"bytes=(?:(\d{1,18})-(\d{0,18})|-(\d{1,18}))", range):
        first, last, suffix = asked.groups()
        start = int(first) if first else max(size - int(suffix), 0)
        stop = min(int(last) + 1, size) if last else size
        if start >= stop:
            raise HTTPException(416, headers={"Content-Range": f"bytes */{size}"})
        headers["Content-Range"] = f"bytes {start}-{stop - 1}/{size}"
    headers["Content-Length"] = str(stop - start)

    async def pieces():
        async with file:
            at = await file.seek(start)
            while piece := await file.read(min(PIECE, stop - at)):
                at += len(piece)
                yield piece

    return StreamingResponse(pieces(), 206 if asked else 200, headers, "application/octet-stream")


@app.delete("/{user}/documents/{id}", status_code=204)
async def delete(request: Request, user: str, id: Id):
    if not await request.state.documents.exists(row := keys.pack(user) + id.encode()):
        raise HTTPException(404)
    async with request.state.db.batch() as batch:
        batch.delete("documents", row)
        batch.put("feed", new_id(), {"a:user": user, "a:action": "delete", "a:document": id})
