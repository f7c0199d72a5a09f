//! Judges each line of standard input, runs none, and prints those that could not be read in full, with the reason.

use std::io::{self, BufRead};

use wisp_gate::{Surroundings, assess, shell};

fn main() -> io::Result<()> {
    let (mut lines, mut read) = (0, 0);
    for line in io::stdin().lock().lines() {
        let line = line?;
        assess(&line, &Surroundings::default(), None);
        let reading = shell::read(&line);
        lines += 1;
        match reading.fault.or(reading.unread) {
            Some(why) => println!("{why}\t{line}"),
            None => read += 1,
        }
    }
    eprintln!("{read} of {lines} read in full ({:.2}%)", f64::from(read) * 100.0 / f64::from(lines));
    Ok(())
}
