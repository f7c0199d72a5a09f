//! `wisp-engine`: the worker that `wispd` starts to run or import a model.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use wisp_engine::import::{self, Quantisation};

/// The model worker. wispd starts it; there is no need to run it by hand.
#[derive(Parser)]
#[command(version)]
enum Task {
    /// Load a GGUF file, and answer orders on standard input
    Serve {
        model: PathBuf,
        /// In tokens
        #[arg(long)]
        window: Option<u32>,
        /// A folder for what it has read of the instructions, which is all that it can write
        #[arg(long)]
        cache: Option<PathBuf>,
    },
    /// Convert a folder of safetensors to a GGUF file
    Import { folder: PathBuf, output: PathBuf, quantisation: Quantisation },
}

fn run(task: Task) -> Result<()> {
    #[cfg(target_arch = "x86_64")]
    anyhow::ensure!(
        is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma"),
        "this processor has no AVX2, which the built-in engine needs; use a model server, such as Ollama, instead"
    );
    match task {
        Task::Serve { model, window, cache } => {
            wisp_sandbox::confine_worker(cache.as_deref().as_slice()).context("the worker could not confine itself")?;
            wisp_engine::serve(&model, window, cache)
        }
        Task::Import { folder, output, quantisation } => {
            wisp_sandbox::confine_worker(output.parent().as_slice()).context("the worker could not confine itself")?;
            import::import(&folder, &output, quantisation)
        }
    }
}

fn main() -> ExitCode {
    match run(Task::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error:#}");
            ExitCode::FAILURE
        }
    }
}
