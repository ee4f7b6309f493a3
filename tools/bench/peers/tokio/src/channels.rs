//! The workloads of channels, select and groups.

use crate::expect_sum;
use crate::speed::shares;
use std::time::{Duration, Instant};
use tokio::sync::mpsc::{channel, Receiver};
use tokio::task::JoinSet;

const SIDES: u64 = 4;
const MPMC_CAPACITY: usize = 128;
const CHILDREN: u64 = 4;
const PATIENCE: Duration = Duration::from_secs(1);

/// Tokio has no rendezvous. A capacity of 1 is the nearest, and asks less of it.
pub async fn rendezvous(ops: u64) -> Duration {
    let (ping, mut pings) = channel(1);
    let (pong, mut pongs) = channel(1);
    tokio::spawn(async move {
        while let Some(word) = pings.recv().await {
            pong.send(word).await.unwrap();
        }
    });
    let mut sum = 0;
    let start = Instant::now();
    for i in 1..=ops {
        ping.send(i).await.unwrap();
        sum += pongs.recv().await.unwrap();
    }
    let elapsed = start.elapsed();
    expect_sum(sum, ops);
    elapsed
}

/// Tokio's own channels have one receiver, and its manual points to async-channel for several.
pub async fn mpmc(ops: u64) -> Duration {
    let (sender, receiver) = async_channel::bounded::<u64>(MPMC_CAPACITY);
    let start = Instant::now();
    for numbers in shares(SIDES, ops) {
        let sender = sender.clone();
        tokio::spawn(async move {
            for i in numbers {
                sender.send(i).await.unwrap();
            }
        });
    }
    let mut receivers = JoinSet::new();
    for numbers in shares(SIDES, ops) {
        let receiver = receiver.clone();
        receivers.spawn(async move {
            let mut sum = 0;
            for _ in numbers {
                sum += receiver.recv().await.unwrap();
            }
            sum
        });
    }
    let sum = sum_of(receivers).await;
    let elapsed = start.elapsed();
    expect_sum(sum, ops);
    elapsed
}

async fn sum_of(mut tasks: JoinSet<u64>) -> u64 {
    let mut sum = 0;
    while let Some(part) = tasks.join_next().await {
        sum += part.unwrap();
    }
    sum
}

/// It resets one timer, which is faster than making one for each select.
pub async fn select(ops: u64) -> Duration {
    let start = Instant::now();
    let start_sender = |numbers| -> Receiver<u64> {
        let (sender, receiver) = channel(1);
        tokio::spawn(async move {
            for i in numbers {
                sender.send(i).await.unwrap();
            }
        });
        receiver
    };
    let from: Vec<_> = shares(SIDES, ops).map(start_sender).collect();
    let [mut a, mut b, mut c, mut d]: [Receiver<u64>; 4] = from.try_into().unwrap();
    let mut timer = Box::pin(tokio::time::sleep(PATIENCE));
    let mut sum = 0;
    for _ in 0..ops {
        timer.as_mut().reset(tokio::time::Instant::now() + PATIENCE);
        sum += tokio::select! {
            Some(word) = a.recv() => word,
            Some(word) = b.recv() => word,
            Some(word) = c.recv() => word,
            Some(word) = d.recv() => word,
            _ = &mut timer => panic!("a select timed out"),
        };
    }
    let elapsed = start.elapsed();
    expect_sum(sum, ops);
    elapsed
}

fn work_for(nanoseconds: u64) {
    if nanoseconds != 0 {
        let start = Instant::now();
        while start.elapsed() < Duration::from_nanos(nanoseconds) {}
    }
}

pub async fn groups<const WORK_NS: u64>(ops: u64) -> Duration {
    let mut sum = 0;
    let start = Instant::now();
    for i in 0..ops {
        let mut group = JoinSet::new();
        for j in 0..CHILDREN {
            group.spawn(async move {
                work_for(WORK_NS);
                i * CHILDREN + j + 1
            });
        }
        sum += tokio::time::timeout(PATIENCE, sum_of(group)).await.unwrap();
    }
    let elapsed = start.elapsed();
    expect_sum(sum, ops * CHILDREN);
    elapsed
}
