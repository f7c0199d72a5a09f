//! The messages of one thread. They are only ever added to, so that a model's cached prefix holds, until they no
//! longer fit.

use wisp_types::chat::Message;

const DROPPED_OUTPUT: &str = "(this output was dropped to make room)";

#[derive(Debug, Default)]
pub struct Conversation {
    messages: Vec<Message>,
    /// What the person has done since the model last spoke.
    news: Vec<String>,
}

impl Conversation {
    pub fn with(&self, instructions: &str) -> Vec<Message> {
        [Message::system(instructions)].into_iter().chain(self.messages.iter().cloned()).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.messages.is_empty()
    }

    pub fn last(&self) -> Option<&Message> {
        self.messages.last()
    }

    pub fn push(&mut self, message: Message) {
        self.messages.push(message);
    }

    pub fn add_news(&mut self, news: String) {
        self.news.push(news);
    }

    pub fn begin_turn(&mut self, prompt: &str) {
        let text: Vec<_> = self.news.drain(..).chain([prompt.into()]).collect();
        self.push(Message::user(text.join("\n\n")));
    }

    /// Leaves the thread as templates want it, with the last word the model's.
    pub fn abandon_turn(&mut self) {
        match self.messages.last() {
            Some(Message::User { .. }) => _ = self.messages.pop(),
            _ => self.push(Message::assistant("(stopped)")),
        }
    }

    /// Drops the older half of the earlier turns, or else this turn's older output. Gives how many messages went.
    pub fn make_room(&mut self) -> usize {
        let starts: Vec<_> =
            (0..self.messages.len()).filter(|&index| matches!(self.messages[index], Message::User { .. })).collect();
        if let Some(&kept) = starts.get(starts.len() / 2).filter(|kept| **kept > 0) {
            return self.messages.drain(..kept).count();
        }
        let mut outputs: Vec<_> = self
            .messages
            .iter_mut()
            .filter_map(|message| if let Message::Tool { text, .. } = message { Some(text) } else { None })
            .collect();
        outputs.pop();
        outputs.retain(|text| text.len() > DROPPED_OUTPUT.len());
        outputs.iter_mut().map(|text| **text = DROPPED_OUTPUT.into()).count()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn room_is_made_from_the_oldest_and_the_task_is_never_dropped() {
        let mut conversation = Conversation::default();
        let output = |text: &str| Message::Tool { call: "c".into(), tool: "t".into(), text: text.repeat(100) };
        [Message::user("old"), Message::assistant("a"), Message::user("task"), output("x"), output("y")]
            .into_iter()
            .for_each(|it| conversation.push(it));
        assert_eq!([(); 3].map(|()| conversation.make_room()), [2, 1, 0]);
        assert_eq!(
            conversation.messages.iter().map(Message::text).collect::<Vec<_>>(),
            ["task", DROPPED_OUTPUT, &"y".repeat(100)]
        );
    }
}
