//! So many in any one minute.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

const MINUTE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Limit(VecDeque<Instant>);

impl Limit {
    /// Counts one, or says how long it is until there is room.
    pub fn take(&mut self, now: Instant, per_minute: usize) -> Result<(), Duration> {
        self.0.retain(|then| now - *then < MINUTE);
        if self.0.len() >= per_minute {
            return Err(self.0.front().map_or(MINUTE, |oldest| MINUTE - (now - *oldest)));
        }
        self.0.push_back(now);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn room_comes_back_a_minute_after_it_was_taken() {
        let (mut limit, start) = (Limit::default(), Instant::now());
        let waits = [0, 10, 20, 60, 61]
            .map(|at| limit.take(start + Duration::from_secs(at), 2).err().map(|wait| wait.as_secs()));
        assert_eq!(waits, [None, None, Some(40), None, Some(9)]);
    }
}
