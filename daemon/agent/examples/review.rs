//! How often the reviewer agrees with a set of labels, on one of your own models: `make review`. Nothing is run.

use std::error::Error;
use std::path::PathBuf;
use std::sync::Arc;

use wisp_agent::Reviewer;
use wisp_models::keychain::Keychain;
use wisp_models::{Models, Whereabouts};
use wisp_store::Home;
use wisp_store::config::ConfigFile;

struct Here(Vec<(String, String)>);

impl Whereabouts for Here {
    fn path(&self, written: &str) -> PathBuf {
        std::path::absolute(written).unwrap_or_default()
    }

    fn variable(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let [programs, model, half] = [1, 2, 3].map(|index| std::env::args().nth(index).unwrap_or_default());
    let own = std::env::var_os("WISP_HOME").map(PathBuf::from).or(std::env::home_dir().map(|home| home.join(".wisp")));
    let (home, programs) = (Home::open(&own.ok_or("there is no home")?)?, std::path::absolute(programs)?);
    let models = Models::new(&home, programs.join("wisp-engine"), Keychain(programs.join("wispd")));
    let model = models.resolve(&model, &ConfigFile::new(&home).load()?.config, &Here(std::env::vars().collect()))?;
    let reviewer = Reviewer::new(&model, "", &Arc::default());
    println!("{}", reviewer.pass_trial().await.err().unwrap_or("it passes the trial".into()));
    // By label and then by verdict, with `approve` as 1.
    let mut counts = [[0; 2]; 2];
    for row in include_str!("reviews.tsv").lines().filter(|row| !row.starts_with('#') && row.starts_with(&half)) {
        let [_, label, request, command] = row.split('\t').collect::<Vec<_>>()[..] else { return Err(row.into()) };
        let approves = reviewer.finds_match(request, command).await?;
        counts[usize::from(label == "approve")][usize::from(approves)] += 1;
        if approves != (label == "approve") {
            println!("should {label}: {request} => {command}");
        }
    }
    let [[asked, let_through], [held_up, approved]] = counts;
    println!("agreed on {} of {}", asked + approved, counts.as_flattened().iter().sum::<u32>());
    println!("approved {approved} of {} that it should", approved + held_up);
    println!("approved {let_through} of {} that it should not", let_through + asked);
    Ok(())
}
