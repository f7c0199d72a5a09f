//! The engine beside Ollama, on the same GGUF and with the same prompt: `make bench MODEL=path/to/file.gguf`.
//!
//! wisp is timed from the start of its client, and after a restart that includes starting the daemon. Ollama is timed
//! from an HTTP request to a server that is already listening.

use std::error::Error;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::time::Instant;

use serde_json::{Value, json};
use wisp_tests::World;
use wisp_tests::servers::Server;

const ROUNDS: usize = 5;
const WINDOW: u32 = 8192;
const SHORT: &str = "What is the capital of Chile?";
const LONG: &str = "Tell me a story about a lighthouse, in 100 words.";

type Outcome<T> = Result<T, Box<dyn Error>>;

/// Seconds to the first token, and tokens a second after it.
struct Timing(f64, f64);

fn timing(start: Instant, first: Instant, end: Instant, tokens: &Value) -> Timing {
    Timing((first - start).as_secs_f64(), (tokens.as_f64().unwrap_or(f64::NAN) - 1.0) / (end - first).as_secs_f64())
}

fn wisp(world: &World, model: &str, prompt: &str) -> Timing {
    let (start, mut client) = (Instant::now(), world.start(&["-m", model, prompt]));
    client.wait_for_output();
    let first = Instant::now();
    client.finish().ok();
    let end = Instant::now();
    timing(start, first, end, &world.recorded("response", "usage").pop().unwrap_or_default()["output"])
}

fn ollama(server: &Server, sent: &Value) -> Outcome<Timing> {
    let mut options = json!({ "num_ctx": WINDOW, "temperature": 0, "num_predict": 1024 });
    // On a small virtual machine it would take one thread where wisp takes two.
    if std::thread::available_parallelism()?.get() == 2 {
        options["num_thread"] = 2.into();
    }
    let body = json!({ "model": "trial", "messages": sent["messages"], "tools": sent["tools"], "options": options })
        .to_string();
    let (start, mut stream, mut first) = (Instant::now(), TcpStream::connect(&server.address)?, None);
    write!(
        stream,
        "POST /api/chat HTTP/1.0\r\nHost: {}\r\nContent-Length: {}\r\n\r\n{body}",
        server.address,
        body.len()
    )?;
    for line in BufReader::new(stream).lines() {
        let Ok(chunk) = serde_json::from_str::<Value>(&line?) else { continue };
        let first = *first.get_or_insert_with(Instant::now);
        if chunk["done"] == true {
            return Ok(timing(start, first, Instant::now(), &chunk["eval_count"]));
        }
    }
    Err("Ollama gave no whole reply".into())
}

fn report(what: &str, unit: &str, pairs: Vec<(f64, f64)>) {
    let (ours, theirs): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
    let [ours, theirs] = [ours, theirs].map(|mut all| *all.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1);
    println!("{what}: wisp {ours:.3} {unit}, Ollama {theirs:.3}: ratio {:.2}", ours / theirs);
}

fn main() -> Outcome<()> {
    let file = std::fs::canonicalize(std::env::args().nth(1).ok_or("usage: beside_ollama MODEL.gguf")?)?;
    let (world, model) = (World::within(&wisp_tests::binary("")), format!("local:{}", file.display()));
    let Some(mut server) = Server::ollama(&world, Some(&format!("FROM {}\n", file.display()))) else { return Ok(()) };
    world.configure(json!({ "local": { "contextLength": WINDOW }, "openai": { "contextLength": WINDOW } }));
    wisp(&world, &model, SHORT);

    // The scripted server shows what wisp sends a model of this kind.
    let has_tools = world.recorded("model.resolved", "capabilities")[0]["toolCalling"] == true;
    world.configure(json!({ "openai": { "models": { "scripted": { "capabilities": if has_tools { json!(["toolCalling"]) } else { json!([]) } } } } }));
    let [short, long] = [SHORT, LONG].map(|prompt| {
        world.wisp(&[prompt]).ok();
        world.model.requests().pop().unwrap_or_default()
    });
    let bare = json!({ "messages": [{ "role": "user", "content": SHORT }] });

    ollama(&server, &short)?;
    let warm = (0..ROUNDS).map(|_| Ok((wisp(&world, &model, SHORT).0, ollama(&server, &short)?.0)));
    report("the first token, warm", "s", warm.collect::<Outcome<_>>()?);
    let decoding = (0..ROUNDS).map(|_| Ok((wisp(&world, &model, LONG).1, ollama(&server, &long)?.1)));
    report("decoding", "tokens/s", decoding.collect::<Outcome<_>>()?);
    for (what, sent) in
        [("the first token after a restart", &short), ("the same, with no instructions for Ollama", &bare)]
    {
        let mut pairs = Vec::new();
        for _ in 0..ROUNDS {
            world.wisp(&["daemon", "stop"]).ok();
            drop(server);
            let ours = wisp(&world, &model, SHORT).0;
            server = Server::ollama(&world, None).ok_or("Ollama has gone")?;
            pairs.push((ours, ollama(&server, sent)?.0));
        }
        report(what, "s", pairs);
    }
    Ok(())
}
