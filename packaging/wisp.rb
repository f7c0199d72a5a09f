class Wisp < Formula
  desc "AI agent for your own machine, on a local model"
  url "@URL@"
  version "@VERSION@"
  sha256 "@SHA256@"
  license "MIT"

  depends_on "cmake" => :build
  depends_on "rust" => :build
  uses_from_macos "llvm" => :build

  def install
    # With this set, llama.cpp builds without AVX2 and decodes ten times slower.
    ENV.delete "SOURCE_DATE_EPOCH"
    system "cargo", "build", "--locked", "--release"
    system "scripts/package.sh", "install", prefix
    (prefix/"etc/bash_completion.d").install share/"bash-completion/completions/wisp"
  end

  def caveats
    text = "To have the daemon start at login: wisp daemon install\n"
    text += "wisp uses only the system's own bubblewrap; without it, it falls back on Landlock.\n" if OS.linux?
    text
  end

  test do
    ENV["WISP_HOME"] = testpath/"home"
    assert_match "dangerous", shell_output("#{bin}/wisp check -- 'git clean -fd'")
  ensure
    system bin/"wisp", "daemon", "stop"
  end
end
