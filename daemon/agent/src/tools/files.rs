//! `read_file` and `edit_file`.

use serde_json::json;
use wisp_door::{Edit, EditMode, Visit};

use super::{Arguments, Problem, Reply, Scene, Tool, Usage, page, property};

const DEFAULT_LINES: usize = 100;

pub struct ReadFile;

#[async_trait::async_trait]
impl Tool for ReadFile {
    fn name(&self) -> &str {
        "read_file"
    }

    fn usage(&self, _: &Visit) -> Usage<'_> {
        let properties = json!({
            "path": { "type": "string" },
            "offset": property("integer", "First line."),
            "limit": property("integer", "How many lines."),
        });
        Usage { description: "Read a text file, with line numbers.", properties, required: vec!["path"] }
    }

    async fn call(&self, scene: &mut Scene<'_>, arguments: Arguments<'_>) -> Result<Reply, Problem> {
        let (path, budget) = (arguments.required::<String>("path")?, scene.speaker.budget);
        let offset = arguments.optional("offset")?.unwrap_or(1).max(1);
        let limit = arguments.optional("limit")?.filter(|limit| *limit > 0).unwrap_or(DEFAULT_LINES);
        let file = scene.visit.open(scene.step, &path).await?;
        let page = tokio::task::spawn_blocking(move || page::page(file, offset, limit, budget))
            .await
            .map_err(Problem::failed)?;
        page.map(Reply::ok).map_err(|error| Problem::failed(format!("cannot read {path}: {error}")))
    }
}

pub struct EditFile;

#[async_trait::async_trait]
impl Tool for EditFile {
    fn name(&self) -> &str {
        "edit_file"
    }

    fn usage(&self, _: &Visit) -> Usage<'_> {
        let properties = json!({
            "path": { "type": "string" },
            "mode": { "type": "string", "enum": EditMode::ALL },
            "content": property("string", "The new text."),
            "line": property("integer", "The line to replace."),
            "find": property("string", "The text to replace; with line, text that the line has."),
        });
        let description = "Change a text file: write all of it, append to it, or replace a line or some text.";
        Usage { description, properties, required: vec!["path", "mode", "content"] }
    }

    async fn call(&self, scene: &mut Scene<'_>, arguments: Arguments<'_>) -> Result<Reply, Problem> {
        let edit = Edit {
            path: arguments.required("path")?,
            mode: arguments.required("mode")?,
            content: arguments.required("content")?,
            line: arguments.optional("line")?,
            find: arguments.optional("find")?,
        };
        Ok(Reply::ok(scene.visit.edit(scene.step, &edit).await?))
    }
}
