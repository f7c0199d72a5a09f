//! Real model servers, on loopback and in a world's own home.

use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal};

use crate::{Running, World, skip, within_patience};

/// On the `PATH` that the tests were started with.
pub fn find(name: &str) -> Option<PathBuf> {
    let found =
        std::env::split_paths(&std::env::var_os("PATH")?).map(|folder| folder.join(name)).find(|path| path.exists());
    found.or_else(|| {
        skip(&format!("{name} is not installed"));
        None
    })
}

pub struct Server {
    child: Child,
    pub address: String,
}

impl Server {
    fn start(build: impl FnOnce(&str) -> Command) -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let server = Self {
            child: build(&address).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap(),
            address: address.clone(),
        };
        // None of them has a way to say that it is listening.
        within_patience("the server", move || {
            while TcpStream::connect(&address).is_err() {
                std::thread::sleep(Duration::from_millis(20));
            }
        });
        server
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn llama_cpp(world: &World, arguments: &[&str]) -> Option<Self> {
        let program = find("llama-server")?;
        Some(Self::start(|address| {
            let mut command = world.program(program, arguments);
            command.args(["--offline", "--jinja", "--host", "127.0.0.1", "--port", &address["127.0.0.1:".len()..]]);
            command
        }))
    }

    fn ollama_command(world: &World, program: &Path, address: &str, arguments: &[&str]) -> Command {
        let mut command = world.program(program, arguments);
        command.env("OLLAMA_HOST", address).env("OLLAMA_NO_CLOUD", "1");
        command
    }

    /// It has whatever models an earlier one in this world had, and one called `trial` if there is a Modelfile.
    pub fn ollama(world: &World, modelfile: Option<&str>) -> Option<Self> {
        let program = find("ollama")?;
        let server = Self::start(|address| Self::ollama_command(world, &program, address, &["serve"]));
        if let Some(text) = modelfile {
            world.write("../Modelfile", text);
            Running::start(Self::ollama_command(
                world,
                &program,
                &server.address,
                &["create", "trial", "-f", "../Modelfile"],
            ))
            .finish()
            .ok();
        }
        Some(server)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Not SIGKILL, which would leave Ollama's runner behind.
        _ = rustix::process::kill_process(Pid::from_child(&self.child), Signal::TERM);
        _ = self.child.wait();
    }
}
