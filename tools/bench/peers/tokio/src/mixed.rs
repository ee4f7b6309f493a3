//! The workloads that mix several costs.

use crate::{expect_sum, OPS_UNIT};
use std::future::Future;
use std::pin::Pin;
use std::time::{Duration, Instant};
use tokio::sync::mpsc::unbounded_channel;

const TREE_FANOUT: u64 = 10;
const PAIRS: u64 = 64;
const CRUNCHERS: u64 = 50;
const HEAVY_SHARE: u64 = 39;
const STEPS_PER_UNIT: u64 = 100;
const UNITS_PER_TURN: u64 = 100;
const TIMER_SPACING_US: u64 = 10;
const TIMER_SHUFFLE: u64 = 7919;

/// Runs `n` tasks, and adds up what they return.
async fn sum_of<F>(n: u64, work: impl Fn(u64) -> F) -> u64
where
    F: Future<Output = u64> + Send + 'static,
{
    let tasks: Vec<_> = (0..n).map(|i| tokio::spawn(work(i))).collect();
    let mut sum = 0;
    for task in tasks {
        sum += task.await.unwrap();
    }
    sum
}

/// Only a branch needs the box that recursion asks for.
fn sum_branch(first: u64, count: u64) -> Pin<Box<dyn Future<Output = u64> + Send>> {
    let children = count.min(TREE_FANOUT);
    Box::pin(sum_of(children, move |i| async move {
        let (from, to) = (count * i / children, count * (i + 1) / children);
        match to - from {
            1 => first + from,
            leaves => sum_branch(first + from, leaves).await,
        }
    }))
}

pub async fn tree(ops: u64) -> Duration {
    let start = Instant::now();
    let sum = sum_branch(1, ops).await;
    let elapsed = start.elapsed();
    expect_sum(sum, ops);
    elapsed
}

async fn play(first: u64, last: u64) -> u64 {
    let (ping, mut pings) = unbounded_channel();
    let (pong, mut pongs) = unbounded_channel();
    tokio::spawn(async move {
        while let Some(word) = pings.recv().await {
            pong.send(word).unwrap();
        }
    });
    let mut sum = 0;
    for i in (first..=last).step_by(PAIRS as usize) {
        ping.send(i).unwrap();
        sum += pongs.recv().await.unwrap();
    }
    sum
}

pub async fn pairs(ops: u64) -> Duration {
    let start = Instant::now();
    let sum = sum_of(PAIRS, move |pair| play(pair + 1, ops)).await;
    let elapsed = start.elapsed();
    expect_sum(sum, ops);
    elapsed
}

async fn crunch(units: u64) -> u64 {
    let (mut state, mut done) = (1u32, 0);
    for unit in 1..=units {
        for _ in 0..STEPS_PER_UNIT {
            state ^= state << 13;
            state ^= state >> 17;
            state ^= state << 5;
        }
        done += u64::from(state != 0);
        if unit % UNITS_PER_TURN == 0 {
            tokio::task::yield_now().await;
        }
    }
    done
}

pub async fn uneven(ops: u64) -> Duration {
    let share = |i| if i % 2 == 0 { HEAVY_SHARE } else { 1 };
    let start = Instant::now();
    let done = sum_of(CRUNCHERS, move |i| crunch(ops / OPS_UNIT * share(i))).await;
    let elapsed = start.elapsed();
    assert_eq!(done, ops, "the number of units is wrong");
    elapsed
}

pub async fn copies<const WORDS: usize>(ops: u64) -> Duration {
    let (ping, mut pings) = unbounded_channel::<Vec<u64>>();
    let (pong, mut pongs) = unbounded_channel();
    tokio::spawn(async move {
        while let Some(message) = pings.recv().await {
            pong.send(message[WORDS - 1]).unwrap();
        }
    });
    let mut buffer = vec![1; WORDS];
    let mut sum = 0;
    let start = Instant::now();
    for i in 1..=ops {
        buffer[WORDS - 1] = i;
        ping.send(buffer.clone()).unwrap();
        sum += pongs.recv().await.unwrap();
    }
    let elapsed = start.elapsed();
    expect_sum(sum, ops);
    elapsed
}

pub async fn timers(ops: u64) -> Duration {
    let start = tokio::time::Instant::now();
    let spawn_sleeper = |i| {
        let turn = ops + i * TIMER_SHUFFLE % ops;
        let deadline = start + Duration::from_micros(turn * TIMER_SPACING_US);
        tokio::spawn(async move {
            tokio::time::sleep_until(deadline).await;
            deadline.elapsed()
        })
    };
    let tasks: Vec<_> = (0..ops).map(spawn_sleeper).collect();
    let mut lateness = Vec::with_capacity(tasks.len());
    for task in tasks {
        lateness.push(task.await.unwrap());
    }
    lateness.sort();
    lateness[lateness.len() / 100 * 99]
}
