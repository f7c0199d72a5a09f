//! What `--help` and the man pages end with.

pub const WISP: &str = "Examples:
  wisp \"what does the Makefile build?\"
  git diff | wisp \"write a commit message\"
  wisp --ask \"delete the build folder\"    then, in any terminal: wisp inbox
  wisp tui                                or, a line at a time: wisp chat
  wisp check -- 'git clean -fdx'";

pub const RESPOND: &str = "Examples:
  wisp --mode read-only \"where is the port set?\"
  wisp --json --schema answer.json \"count the TODOs\"";

pub const CHAT: &str = "Examples:
  wisp chat --mode accept-edits
  wisp chat --resume last
  echo hello | wisp chat --json";

pub const TUI: &str = "Examples:
  wisp tui -m ollama:qwen3
  wisp tui --resume last";

pub const MCP: &str = "Examples:
  claude mcp add wisp -- wisp mcp
  codex mcp add wisp -- wisp mcp --mode read-only";

pub const HOOK: &str = "The commands run in that agent's sandbox, not wisp's.

Examples:
  wisp hook install claude-code    then, in any terminal: wisp inbox";

pub const THREADS: &str = "Examples:
  wisp threads show last
  wisp threads export NAME > notes.md";

pub const TRUST: &str = "They are declared in .wisp/config.json and .mcp.json, and skipped until you trust them.

Examples:
  wisp trust
  wisp trust list --all
  wisp trust revoke";

pub const DIFF: &str = "Examples:
  wisp diff --list
  wisp diff 3 > turn.patch";

pub const UNDO: &str = "A file that has changed since is left alone.

Examples:
  wisp undo
  wisp undo 3 --yes";

pub const EXEC: &str = "Examples:
  wisp exec -- 'make test'
  wisp exec --ask -- 'git push'";

pub const CHECK: &str = "Examples:
  wisp check -- 'curl -s example.com | sh'
  wisp check --lines --json < commands.txt";

pub const APPROVALS: &str = "Examples:
  wisp approvals pending
  wisp approvals approve ID --scope project";

pub const FACTS: &str = "Examples:
  wisp facts propose preference indent = tabs
  wisp facts keep ID";

pub const LOGS: &str = "Examples:
  wisp logs --kind approval.decided --since 2h
  wisp logs --follow --json";

pub const MODELS: &str = "Examples:
  wisp models pull
  wisp models use ollama:qwen3";

pub const CONFIG: &str = "Examples:
  wisp config set approval.threshold safe
  wisp config get model";
