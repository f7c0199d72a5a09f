//! `current_date`.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::json;
use wisp_door::Visit;

use super::{Arguments, Problem, Reply, Scene, Tool, Usage, property};

pub struct CurrentDate;

#[async_trait::async_trait]
impl Tool for CurrentDate {
    fn name(&self) -> &str {
        "current_date"
    }

    fn usage(&self, _: &Visit) -> Usage<'_> {
        Usage {
            description: "The date and time now.",
            properties: json!({ "timeZone": property("string", "Such as Asia/Tokyo.") }),
            required: Vec::new(),
        }
    }

    async fn call(&self, scene: &mut Scene<'_>, arguments: Arguments<'_>) -> Result<Reply, Problem> {
        let asked = arguments.optional::<String>("timeZone")?.and_then(|name| TimeZone::get(name.trim()).ok());
        // The caller's own, and not the daemon's.
        let own =
            || {
                scene.visit.caller.text_variable("TZ").and_then(|name| {
                    TimeZone::get(name.trim_start_matches(':')).or_else(|_| TimeZone::posix(name)).ok()
                })
            };
        let zone = asked.or_else(own).unwrap_or_else(TimeZone::system);
        let now = Timestamp::now().to_zoned_datetime(zone.clone());
        let name = zone.iana_name().map_or_else(|| now.strftime("%Z").to_string(), String::from);
        Ok(Reply::ok(format!("{} ({name})", now.strftime("%Y-%m-%dT%H:%M:%S%:z %A"))))
    }
}
