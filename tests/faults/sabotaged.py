"""A worker with its order of effects reversed, to show that the checks can fail.

It commits each batch and then hangs, which is what a crash at the worst moment amounts to. With
`position` as the first argument, it also stores the batch's end in Redis without its events.
"""

import asyncio
import sys

from recallstream.cli import main
from recallstream.worker.topic import BatchTopic

_open = BatchTopic.open


def _open_sabotaged(topic, context):
    reader, role = _open(topic, context), topic.subscription.group

    async def commit_first(batches):
        async for batch in batches:
            with batch as slices:
                if not any(piece.records for piece in slices):
                    continue
                for piece in slices if sys.argv[1] == "position" and role == "ingest" else ():
                    await context.store.set_position(piece.name, piece.end)
                await reader.consumer.commit({piece.partition: piece.end for piece in slices})
                print(f"{role} committed early", flush=True)
                await asyncio.Future()
        yield

    topic._batches = commit_first(topic._batches)
    return reader


if __name__ == "__main__":
    BatchTopic.open = _open_sabotaged
    main(sys.argv[2:])
