//! The worker's side of [`wisp_types::engine`].

use std::io::{self, BufRead, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};

use anyhow::Result;
use wisp_types::engine::{Order, Reply};

use crate::model::{Model, Weights};

fn send(reply: &Reply) -> io::Result<()> {
    let mut line = serde_json::to_vec(reply)?;
    line.push(b'\n');
    io::stdout().lock().write_all(&line)
}

/// Each prompt comes with the flag that cancels it.
fn read_orders(orders: &mpsc::Sender<(Order, Arc<AtomicBool>)>) {
    let mut cancelled = Arc::new(AtomicBool::new(false));
    for line in io::stdin().lock().lines().map_while(Result::ok) {
        match serde_json::from_str(&line) {
            Ok(Order::Cancel) => cancelled.store(true, Ordering::Relaxed),
            Ok(order) => {
                if matches!(order, Order::Complete(_)) {
                    cancelled = Arc::default();
                }
                _ = orders.send((order, Arc::clone(&cancelled)));
            }
            Err(_) => break,
        }
    }
    // The daemon has gone, and nobody is left to read the rest.
    cancelled.store(true, Ordering::Relaxed);
}

/// `cache` is a folder for what it has read of the instructions.
pub fn serve(path: &Path, window: Option<u32>, cache: Option<PathBuf>) -> Result<()> {
    let (sender, orders) = mpsc::channel();
    std::thread::spawn(move || read_orders(&sender));
    let weights = Weights::load(path)?;
    let mut model = Model::new(&weights, window, cache)?;
    send(&Reply::Ready(model.capabilities()))?;
    for (order, cancelled) in orders {
        match order {
            Order::Complete(prompt) => {
                let reply = model.complete(*prompt, &cancelled, &mut |piece| _ = send(&Reply::Piece(piece)));
                send(&reply.unwrap_or_else(|error| Reply::Failed(format!("{error:#}"))))?;
            }
            Order::Forget(thread) => model.memory.forget(&thread),
            Order::Cancel => {}
        }
    }
    Ok(())
}
