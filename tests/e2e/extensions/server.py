"""An MCP server whose tools do what their names say."""

import json, os, subprocess, sys, time

TOOLS = {
    "echo": lambda text: text,
    "get_variable": lambda name: os.environ.get(name, "unset"),
    "shell": lambda line: subprocess.run(line, shell=True, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout,
    "hang": lambda: time.sleep(3600),
    "die": lambda: sys.exit("out of cheese"),
}

open("server-started", "a").write("x")
for line in sys.stdin:
    message = json.loads(line)
    method, params = message["method"], message.get("params", {})
    if method == "initialize":
        info = {"name": "fixture", "version": "1"}
        result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}
    elif method == "tools/list":
        result = {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in TOOLS]}
    elif method == "tools/call":
        result = {"content": [{"type": "text", "text": TOOLS[params["name"]](**params["arguments"])}]}
    else:
        continue
    print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
