//! Serves a query's result over Arrow Flight on the loopback interface, and fetches it:
//! `cargo run --manifest-path examples/flight/Cargo.toml`.
//!
//! The query works only as fast as the client reads, and is cancelled if the client goes away.

use arrow_flight::flight_service_server::{FlightService, FlightServiceServer};
use arrow_flight::{Action, ActionType, Criteria, Empty, FlightClient, FlightData};
use arrow_flight::{FlightDescriptor, FlightInfo, HandshakeRequest, HandshakeResponse, PollInfo};
use arrow_flight::{PutResult, SchemaResult, Ticket};
use arrow_flight::{encode::FlightDataEncoderBuilder, error::FlightError};
use fusion::{Inputs, Pipeline, RangeTable};
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use tonic::transport::{Channel, Server, server::TcpIncoming};
use tonic::{Request, Response, Status, Streaming};

fusion::pipeline! {
    /// The multiples of a number, with their squares.
    struct Multiples { of: i64 }
    from numbers { n: i64 };
    filter n % self.of == 0;
    select { n, square: n * n };
}

const NUMBERS: RangeTable = RangeTable { first: 1, step: 1, count: 1_000_000 };

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let incoming = TcpIncoming::bind("127.0.0.1:0".parse()?)?;
    let address = format!("http://{}", incoming.local_addr()?);
    let service = FlightServiceServer::new(Queries);
    tokio::spawn(Server::builder().serve_with_incoming(service, incoming));

    let mut client = FlightClient::new(Channel::from_shared(address.clone())?.connect().await?);
    let batches: Vec<_> = client.do_get(Ticket::new("7")).await?.try_collect().await?;
    let rows: usize = batches.iter().map(|batch| batch.num_rows()).sum();
    println!("{rows} rows in {} batches from {address}", batches.len());
    anyhow::ensure!(rows as u64 == NUMBERS.count / 7, "rows are missing");
    Ok(())
}

struct Queries;

type Reply<T> = Result<Response<T>, Status>;
type Messages<T> = BoxStream<'static, Result<T, Status>>;

fn only_get<T>() -> Reply<T> {
    Err(Status::unimplemented("this service only answers DoGet"))
}

#[tonic::async_trait]
impl FlightService for Queries {
    type DoGetStream = Messages<FlightData>;

    /// The ticket is the query's parameter, as text.
    async fn do_get(&self, request: Request<Ticket>) -> Reply<Self::DoGetStream> {
        let of = String::from_utf8_lossy(&request.get_ref().ticket).parse();
        let query = Multiples { of: of.map_err(|_| Status::invalid_argument("not a number"))? };
        let inputs = query.bind(Inputs::new().table("numbers", NUMBERS));
        let result = Multiples::compiled().and_then(|compiled| compiled.stream(inputs));
        let result = result.map_err(|error| Status::internal(error.to_string()))?;
        let messages = FlightDataEncoderBuilder::new()
            .with_schema(result.schema().clone())
            .build(result.map_err(|error| FlightError::ExternalError(error.into())));
        Ok(Response::new(messages.map_err(Status::from).boxed()))
    }

    type HandshakeStream = Messages<HandshakeResponse>;
    type ListFlightsStream = Messages<FlightInfo>;
    type DoPutStream = Messages<PutResult>;
    type DoExchangeStream = Messages<FlightData>;
    type DoActionStream = Messages<arrow_flight::Result>;
    type ListActionsStream = Messages<ActionType>;

    async fn handshake(
        &self,
        _: Request<Streaming<HandshakeRequest>>,
    ) -> Reply<Self::HandshakeStream> {
        only_get()
    }

    async fn list_flights(&self, _: Request<Criteria>) -> Reply<Self::ListFlightsStream> {
        only_get()
    }

    async fn get_flight_info(&self, _: Request<FlightDescriptor>) -> Reply<FlightInfo> {
        only_get()
    }

    async fn poll_flight_info(&self, _: Request<FlightDescriptor>) -> Reply<PollInfo> {
        only_get()
    }

    async fn get_schema(&self, _: Request<FlightDescriptor>) -> Reply<SchemaResult> {
        only_get()
    }

    async fn do_put(&self, _: Request<Streaming<FlightData>>) -> Reply<Self::DoPutStream> {
        only_get()
    }

    async fn do_exchange(
        &self,
        _: Request<Streaming<FlightData>>,
    ) -> Reply<Self::DoExchangeStream> {
        only_get()
    }

    async fn do_action(&self, _: Request<Action>) -> Reply<Self::DoActionStream> {
        only_get()
    }

    async fn list_actions(&self, _: Request<Empty>) -> Reply<Self::ListActionsStream> {
        only_get()
    }
}
