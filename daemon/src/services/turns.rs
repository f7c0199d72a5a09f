use std::path::PathBuf;

use tonic::{Request, Status};
use wisp_proto::v1::turns_server::Turns;
use wisp_proto::{status_of, v1};
use wisp_types::Failure;
use wisp_types::changes::{Direction, Wish};
use wisp_undo::History;

use super::{Api, Reply, caller, document};

fn directory(name: v1::TurnName) -> Result<PathBuf, Status> {
    Ok(caller(name.caller).map_err(status_of)?.directory)
}

fn wish(reversal: &v1::Reversal) -> Wish {
    let direction = if reversal.redo { Direction::Redo } else { Direction::Undo };
    Wish { direction, turn: reversal.name.as_ref().and_then(|name| name.turn), all: reversal.all }
}

impl Api {
    async fn in_history<T: serde::Serialize + Send + 'static>(
        &self,
        name: v1::TurnName,
        work: impl FnOnce(History) -> Result<T, Failure> + Send + 'static,
    ) -> Reply<v1::Document> {
        let directory = directory(name)?;
        document(&self.blocking(move |state| work(state.services.door.checkpoints.history(&directory, None))).await?)
    }
}

#[tonic::async_trait]
impl Turns for Api {
    async fn list(&self, request: Request<v1::TurnName>) -> Reply<v1::Document> {
        self.in_history(request.into_inner(), |history| Ok(history.list())).await
    }

    async fn diff(&self, request: Request<v1::TurnName>) -> Reply<v1::Document> {
        let turn = request.get_ref().turn;
        self.in_history(request.into_inner(), move |history| history.diff(turn)).await
    }

    async fn plan(&self, request: Request<v1::Reversal>) -> Reply<v1::Document> {
        let wish = wish(request.get_ref());
        self.in_history(request.into_inner().name.unwrap_or_default(), move |history| history.plan(&wish)).await
    }

    async fn revert(&self, request: Request<v1::Reversal>) -> Reply<v1::Document> {
        let (wish, services) = (wish(request.get_ref()), &self.0.services);
        let v1::Reversal { name, digest, .. } = request.into_inner();
        let directory = directory(name.unwrap_or_default())?;
        let reverting = services.door.revert(&directory, wish, digest, &services.recorder);
        document(&self.0.sessions.track_future(reverting).await.map_err(status_of)?)
    }
}
