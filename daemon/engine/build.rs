//! Compiles the shim over llama.cpp's chat layer, against the headers of the copy that llama-cpp-sys-2 built.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed=src/chat.cpp");
    let cache = fs::read_to_string(Path::new(&env::var("DEP_LLAMA_ROOT")?).join("build/CMakeCache.txt"))?;
    let source = cache
        .lines()
        .find_map(|line| line.strip_prefix("CMAKE_HOME_DIRECTORY:INTERNAL="))
        .ok_or("llama.cpp's source was not found")?;
    let includes = ["common", "include", "ggml/include", "vendor"].map(|folder| Path::new(source).join(folder));
    cc::Build::new()
        .cpp(true)
        .std("c++17")
        .warnings(false)
        .includes(includes)
        .file("src/chat.cpp")
        .try_compile("wisp-chat")?;
    Ok(())
}
