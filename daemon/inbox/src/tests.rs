use tokio_util::sync::CancellationToken;
use wisp_store::journal::Journal;
use wisp_types::fact::{Fact, FactSource};
use wisp_types::request::{Answer, Decision, RequestKind, Subject, Via};
use wisp_types::{Level, Scope};

use super::*;

async fn open(folder: &tempfile::TempDir) -> Arc<Inbox> {
    let home = Home::open(folder.path()).unwrap();
    let journal = Arc::new(Journal::open(&home, Default::default()).unwrap());
    let inbox = Inbox::new(&home, Recorder::for_daemon(Arc::clone(&journal)), journal.take_unsettled(), PathBuf::new());
    inbox.resume().await.unwrap();
    inbox
}

fn asker(kind: RequestKind) -> Asker {
    let mut asker = Asker::new(kind, "test", "t", false, &Default::default());
    asker.notifications.enabled = false;
    asker
}

#[tokio::test]
async fn an_answer_needs_the_secret_and_the_digest_and_is_good_once() {
    let folder = tempfile::tempdir().unwrap();
    let (inbox, stop) = (open(&folder).await, CancellationToken::new());
    let subject = Subject::new(RequestKind::Command, "touch a".into(), "/p".into(), Level::Moderate);
    let asking = async {
        let outcome = inbox.ask(subject, &asker(RequestKind::Command), &inbox.recorder, &stop).await;
        matches!(outcome, Outcome::Answered(it) if it.decision() == &Decision::Approve(Scope::Once))
    };
    let answering = async {
        let ticket = inbox.claim(&inbox.pending()[0].id, &[]).unwrap();
        let answer = ticket.answer(Decision::Approve(Scope::Once));
        let mut swapped = ticket.clone();
        swapped.request.subject.command = "touch b".into();
        let guessed = Answer { secret: "guess".into(), ..answer.clone() };
        for forged in [guessed, swapped.answer(Decision::Deny(None)), ticket.answer(Decision::Keep)] {
            assert!(inbox.submit(forged, Via::Terminal).await.is_err());
        }
        inbox.submit(answer.clone(), Via::Terminal).await.unwrap();
        assert!(inbox.submit(answer, Via::Terminal).await.unwrap_err().message.contains("already answered"));
        assert!(!std::fs::read_to_string(folder.path().join("logs/audit.jsonl")).unwrap().contains(&ticket.secret));
    };
    assert!(tokio::join!(biased; asking, answering).0);
}

#[tokio::test]
async fn an_answer_that_only_the_journal_has_is_carried_out_by_the_next_daemon() {
    let folder = tempfile::tempdir().unwrap();
    let inbox = open(&folder).await;
    let propose = async |text| {
        let fact = Fact::parse(text, FactSource::Model).unwrap();
        inbox.propose(fact, "/p".into(), &asker(RequestKind::Fact), &inbox.recorder).await.unwrap()
    };
    let (answered, unanswered) = (propose("decision a = 1").await, propose("decision b = 2").await);
    inbox.recorder.commit(events::answered(&answered, &Decision::Keep, Via::Terminal)).await.unwrap();
    drop(inbox);

    let inbox = open(&folder).await;
    assert_eq!(inbox.pending(), [unanswered]);
    assert_eq!(inbox.facts.all().unwrap().iter().map(Fact::to_string).collect::<Vec<_>>(), ["decision a = 1"]);
}
