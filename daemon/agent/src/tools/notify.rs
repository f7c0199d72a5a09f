//! `notify`.

use serde_json::json;
use wisp_door::Visit;
use wisp_inbox::notify::Banner;

use super::{Arguments, Problem, Reply, Scene, Tool, Usage};

pub struct Notify;

#[async_trait::async_trait]
impl Tool for Notify {
    fn name(&self) -> &str {
        "notify"
    }

    fn usage(&self, _: &Visit) -> Usage<'_> {
        let properties = json!({ "title": { "type": "string" }, "message": { "type": "string" } });
        Usage {
            description: "Show a short desktop notification, when asked to.",
            properties,
            required: vec!["title", "message"],
        }
    }

    async fn call(
        &self,
        Scene { visit, step, .. }: &mut Scene<'_>,
        arguments: Arguments<'_>,
    ) -> Result<Reply, Problem> {
        let (title, message): (String, String) = (arguments.required("title")?, arguments.required("message")?);
        // The model chooses the title, so it must not be able to pass for one of wisp's requests.
        let banner = Banner::message(&title, "from the model", &message, false);
        let event = visit.inbox().notifier.post(banner, "model", &visit.config().notifications, step.recorder).await;
        match event.route {
            Some(route) => Ok(Reply::ok(format!("notification posted via {route}"))),
            None => Err(Problem::failed(format!("no notification was posted: {}", event.reason.unwrap_or_default()))),
        }
    }
}
