//! The timed workloads. Channels are unbounded, which is faster, unless the workload sets a bound.

use crate::expect_sum;
use std::ops::RangeInclusive;
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::mpsc::{channel, unbounded_channel, UnboundedReceiver, UnboundedSender};
use tokio::sync::Mutex;
use tokio::time::Sleep;

const YIELDERS: u64 = 2;
const RING_SIZE: u64 = 1000;
const SENDERS: u64 = 8;
const FANIN_CAPACITY: usize = 4096;
const SPAWN_BATCH: u64 = 1000;
const LOCKERS: u64 = 64;
const HOLDS_PER_YIELD: u64 = 16;
const PATIENCE: Duration = Duration::from_secs(1);

/// Divides the numbers from 1 to `ops` into `n` ranges.
pub fn shares(n: u64, ops: u64) -> impl Iterator<Item = RangeInclusive<u64>> {
    let share = ops / n;
    (0..n).map(move |i| i * share + 1..=(i + 1) * share)
}

pub async fn yielding(ops: u64) -> Duration {
    let start = Instant::now();
    let spawn_yielder = |numbers| {
        tokio::spawn(async move {
            let mut sum = 0;
            for i in numbers {
                sum += i;
                tokio::task::yield_now().await;
            }
            sum
        })
    };
    let tasks: Vec<_> = shares(YIELDERS, ops).map(spawn_yielder).collect();
    let mut sum = 0;
    for task in tasks {
        let part: u64 = task.await.unwrap();
        sum += part;
    }
    let elapsed = start.elapsed();
    expect_sum(sum, ops);
    elapsed
}

pub async fn pingpong(ops: u64) -> Duration {
    let (ping, mut pings) = unbounded_channel();
    let (pong, mut pongs) = unbounded_channel();
    tokio::spawn(async move {
        while let Some(word) = pings.recv().await {
            pong.send(word).unwrap();
        }
    });
    let mut sum = 0;
    let start = Instant::now();
    for i in 1..=ops {
        ping.send(i).unwrap();
        sum += pongs.recv().await.unwrap();
    }
    let elapsed = start.elapsed();
    expect_sum(sum, ops);
    elapsed
}

/// Moving one timer later is cheaper than the new one that `tokio::time::timeout` makes each time.
async fn receive_within(from: &mut UnboundedReceiver<u64>, mut timer: Pin<&mut Sleep>) -> u64 {
    timer.as_mut().reset(tokio::time::Instant::now() + PATIENCE);
    tokio::select! {
        biased;
        word = from.recv() => word.unwrap(),
        () = timer => panic!("a receive timed out"),
    }
}

pub async fn timeout(ops: u64) -> Duration {
    let (ping, mut pings) = unbounded_channel();
    let (pong, mut pongs) = unbounded_channel();
    tokio::spawn(async move {
        let mut timer = Box::pin(tokio::time::sleep(PATIENCE));
        for _ in 0..ops {
            let word = receive_within(&mut pings, timer.as_mut()).await;
            pong.send(word).unwrap();
        }
    });
    let mut timer = Box::pin(tokio::time::sleep(PATIENCE));
    let mut sum = 0;
    let start = Instant::now();
    for i in 1..=ops {
        ping.send(i).unwrap();
        sum += receive_within(&mut pongs, timer.as_mut()).await;
    }
    let elapsed = start.elapsed();
    expect_sum(sum, ops);
    elapsed
}

async fn relay(mut from: UnboundedReceiver<u64>, to: UnboundedSender<u64>) {
    while let Some(token) = from.recv().await {
        to.send(token + 1).unwrap();
    }
}

async fn go_round(head: &UnboundedSender<u64>, tail: &mut UnboundedReceiver<u64>, n: u64) -> u64 {
    let mut token = 0;
    for _ in 0..n {
        head.send(token + 1).unwrap();
        token = tail.recv().await.unwrap();
    }
    token
}

pub async fn ring(ops: u64) -> Duration {
    let (head, mut tail) = unbounded_channel();
    for _ in 1..RING_SIZE {
        let (to, next) = unbounded_channel();
        tokio::spawn(relay(tail, to));
        tail = next;
    }
    go_round(&head, &mut tail, 1).await;
    let start = Instant::now();
    let hops = go_round(&head, &mut tail, ops / RING_SIZE).await;
    let elapsed = start.elapsed();
    drop(head);
    assert_eq!(tail.recv().await, None);
    assert_eq!(hops, ops, "the number of hops is wrong");
    elapsed
}

pub async fn fanin(ops: u64) -> Duration {
    let (to, mut packets) = channel::<[u64; 8]>(FANIN_CAPACITY);
    let start = Instant::now();
    for numbers in shares(SENDERS, ops) {
        let to = to.clone();
        tokio::spawn(async move {
            for i in numbers {
                to.send([0, 0, 0, 0, 0, 0, 0, i]).await.unwrap();
            }
        });
    }
    let mut sum = 0;
    for _ in 0..ops {
        sum += packets.recv().await.unwrap()[7];
    }
    let elapsed = start.elapsed();
    expect_sum(sum, ops);
    elapsed
}

pub async fn spawning(ops: u64) -> Duration {
    let (to, mut words) = unbounded_channel();
    // A sender that lives for ever spares each task the cloning of one.
    let to: &'static UnboundedSender<u64> = Box::leak(Box::new(to));
    let mut sum = 0;
    let start = Instant::now();
    for batch in shares(ops / SPAWN_BATCH, ops) {
        for word in batch {
            tokio::spawn(async move { to.send(word).unwrap() });
        }
        for _ in 0..SPAWN_BATCH {
            sum += words.recv().await.unwrap();
        }
    }
    let elapsed = start.elapsed();
    expect_sum(sum, ops);
    elapsed
}

/// Tokio's own mutex, since the standard one cannot be held across a yield.
pub async fn mutex(ops: u64) -> Duration {
    let guarded_sum = Arc::new(Mutex::new(0u64));
    let start = Instant::now();
    let spawn_locker = |first: u64| {
        let guarded_sum = guarded_sum.clone();
        tokio::spawn(async move {
            for (holds, i) in (1u64..).zip((first..=ops).step_by(LOCKERS as usize)) {
                let mut sum = guarded_sum.lock().await;
                if holds % HOLDS_PER_YIELD == 0 {
                    tokio::task::yield_now().await;
                }
                *sum += i;
            }
        })
    };
    let tasks: Vec<_> = (1..=LOCKERS).map(spawn_locker).collect();
    for task in tasks {
        task.await.unwrap();
    }
    let elapsed = start.elapsed();
    expect_sum(*guarded_sum.lock().await, ops);
    elapsed
}
