//! `GET /stream`: a turn's events, as the original names them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::response::sse::Event;
use futures_util::{Stream, StreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::watch;

pub const PING_EVERY: Duration = Duration::from_secs(15);
const LAST: &str = "done";

/// The events of a conversation's latest turn.
#[derive(Default)]
pub struct Queue(watch::Sender<Turn>);

#[derive(Default)]
struct Turn {
    number: u64,
    events: Vec<(&'static str, String)>,
    ended: Option<Instant>,
    was_read: bool,
}

impl Queue {
    pub fn begin(&self) {
        self.0.send_modify(|turn| *turn = Turn { number: turn.number + 1, ..Turn::default() });
    }

    pub fn has_readers(&self) -> bool {
        self.0.receiver_count() > 0
    }

    pub fn has_begun(&self) -> bool {
        self.0.borrow().number > 0
    }

    pub fn push(&self, name: &'static str, data: Value) {
        self.0.send_modify(|turn| turn.events.push((name, data.to_string())));
    }

    pub fn end(&self) {
        self.push(LAST, json!({"status": "finished"}));
        self.0.send_modify(|turn| turn.ended = Some(Instant::now()));
    }

    pub fn drop_after(&self, wait: Duration) {
        self.0.send_modify(|turn| {
            if turn.ended.is_some_and(|ended| ended.elapsed() >= wait) {
                turn.events = Vec::new();
            }
        });
    }

    /// All of the turn that runs, or that has ended within `wait` and was not read to its end; or else of the next.
    pub fn read(self: Arc<Self>, wait: Duration) -> impl Stream<Item = Event> {
        self.drop_after(wait);
        let number = {
            let turn = self.0.borrow();
            turn.number
                + u64::from(
                    turn.number == 0 || (turn.ended.is_some() && (turn.was_read || turn.events.is_empty())),
                )
        };
        let next = move |(queue, at): (Arc<Queue>, Option<usize>)| async move {
            let (at, mut turns) = (at?, queue.0.subscribe());
            let has_next =
                |turn: &Turn| turn.number > number || (turn.number == number && turn.events.len() > at);
            let (name, data) =
                turns.wait_for(has_next).await.ok().filter(|turn| turn.number == number)?.events[at].clone();
            queue
                .0
                .send_if_modified(|turn| (turn.was_read |= name == LAST && turn.number == number, false).1);
            Some((Event::default().event(name).data(data), (queue, (name != LAST).then_some(at + 1))))
        };
        stream::iter([Event::default().event("ready").data("{}")])
            .chain(stream::unfold((self, Some(0)), next))
    }
}
