"""An episode on a Ray actor, with its question and its record on the driver. Start as many as you like at once."""

import asyncio

from local_cluster import local_cluster
from scene import approve, scene

from turngate.adapters.ray import AsyncRaySession


async def episode(project, command):
    async with AsyncRaySession(project, approver=approve) as session:
        await session.shell(command)
    return session.records


with local_cluster(), scene() as (project, command):
    [record] = asyncio.run(episode(project, command))
    print(f"Done. It took {len(record.attempts)} attempts.")
