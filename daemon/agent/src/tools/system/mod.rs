//! `system_info`. It reads inside the daemon, since a confined command cannot see other processes, and it never asks:
//! the model supplies no command.

mod machine;
mod processes;
mod storage;

use serde_json::json;
use wisp_door::Visit;
use wisp_types::named_enum;
use wisp_types::text::{clip, inert_line};

use super::{Arguments, Problem, Reply, Scene, Tool, Usage, property};

const MAX_ROWS: usize = 15;
const MAX_ROW_CHARS: usize = 200;
const MAX_BYTES: usize = 4000;

type Rows = Result<Vec<String>, Box<dyn std::error::Error + Send + Sync>>;

named_enum! {
    pub enum Topic {
        Ports = "ports",
        FreeSpace = "freeSpace",
        FolderSizes = "folderSizes",
        Processes = "processes",
        Memory = "memory",
        Process = "process",
        Battery = "battery",
        System = "system",
        Network = "network",
    }
}

fn table(rows: &[String]) -> String {
    let mut room = MAX_BYTES;
    let fits = |row: &String| room.checked_sub(row.len() + 1).map(|left| room = left).is_some();
    let most = if rows.len() > MAX_ROWS { MAX_ROWS - 1 } else { MAX_ROWS };
    let shown: Vec<_> =
        rows.iter().take(most).map(|row| clip(&inert_line(row), MAX_ROW_CHARS).into_owned()).take_while(fits).collect();
    match rows.len() - shown.len() {
        _ if rows.is_empty() => "none".into(),
        0 => shown.join("\n"),
        more => format!("{}\n({more} more)", shown.join("\n")),
    }
}

pub struct SystemInfo;

#[async_trait::async_trait]
impl Tool for SystemInfo {
    fn name(&self) -> &str {
        "system_info"
    }

    fn usage(&self, _: &Visit) -> Usage<'_> {
        let properties = json!({
            "topic": { "type": "string", "enum": Topic::ALL },
            "process": property("string", "A name or pid."),
            "port": { "type": "integer" },
            "path": { "type": "string" },
        });
        Usage {
            description: "Facts about this computer, which commands may not be able to see.",
            properties,
            required: vec!["topic"],
        }
    }

    async fn call(
        &self,
        Scene { visit, step, .. }: &mut Scene<'_>,
        arguments: Arguments<'_>,
    ) -> Result<Reply, Problem> {
        let (topic, port) = (arguments.required("topic")?, arguments.optional::<u16>("port")?.filter(|port| *port > 0));
        let process = arguments.optional::<String>("process")?.unwrap_or_default().trim().to_lowercase();
        let path =
            arguments.optional::<String>("path")?.filter(|path| !path.is_empty()).map(|path| visit.caller.path(&path));
        let (here, is_hidden) = (visit.caller.directory.clone(), visit.hides());
        let reading = tokio::task::spawn_blocking(move || match topic {
            Topic::Ports => processes::ports(port, &process),
            Topic::Processes | Topic::Process => processes::busiest(&process),
            Topic::Memory => processes::memory(),
            Topic::FreeSpace => storage::free_space(path.as_deref()),
            Topic::FolderSizes => storage::folder_sizes(&path.unwrap_or(here), &is_hidden),
            Topic::Battery => Ok(machine::battery()),
            Topic::System => machine::system(),
            Topic::Network => machine::network(),
        });
        let rows =
            step.stop.asked.run_until_cancelled(reading).await.ok_or_else(|| Problem::failed("it was stopped"))?;
        Ok(Reply::ok(table(&rows.map_err(Problem::failed)?.map_err(Problem::failed)?)))
    }
}
