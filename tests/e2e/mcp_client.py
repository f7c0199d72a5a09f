"""Drives `wisp mcp` with the official SDK. Arguments: the wisp program, the SDK's mode, and `dialog` or `none`."""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters, types


async def approve(_context: object, form: types.ElicitRequestParams) -> types.ElicitResult:
    print("dialog:", form.message.splitlines()[1].strip())
    return types.ElicitResult(action="accept", content={"scope": "once"})


async def main(program: str, mode: str, dialog: str) -> None:
    server = StdioServerParameters(command=program, args=["mcp"], env=dict(os.environ))
    async with Client(server, mode=mode, elicitation_callback=approve if dialog == "dialog" else None) as client:
        print("version:", client.protocol_version)
        print("tools:", *(tool.name for tool in (await client.list_tools()).tools))
        first = (await client.call_tool("respond", {"prompt": "Make it"})).structured_content
        print("ran:", first["ran"])
        thread = first["thread_id"]
        second = (await client.call_tool("respond", {"prompt": "And?", "thread_id": thread})).structured_content
        print("created:", first["created"], second["created"])
        for resource in (await client.list_resources()).resources:
            await client.read_resource(resource.uri)
        (about,) = (await client.read_resource(f"wisp://threads/{thread}")).contents
        assert isinstance(about, types.TextResourceContents)
        print("turns:", json.loads(about.text)["turns"])


asyncio.run(main(*sys.argv[1:]))
