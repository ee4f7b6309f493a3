//! The Tokio side of the benchmark: `workloads NAME OPS [THREADS]`. The method is in bench.py.

mod channels;
mod footprint;
mod mixed;
mod speed;

use std::future::Future;
use std::time::Duration;
use tokio::runtime::Builder;

const OPS_UNIT: u64 = 1000;

fn expect_sum(sum: u64, n: u64) {
    assert_eq!(sum, (n / 2).wrapping_mul(n + 1), "the checksum is wrong");
}

fn usage() -> ! {
    eprintln!("usage: workloads NAME OPS [THREADS], with OPS a multiple of {OPS_UNIT}");
    std::process::exit(2)
}

fn parse_count(text: &str) -> u64 {
    match text.parse() {
        Ok(count) if count > 0 => count,
        _ => usage(),
    }
}

async fn time<F: Future<Output = Duration>>(workload: fn(u64) -> F, ops: u64) {
    workload((ops / OPS_UNIT / 10 + 1) * OPS_UNIT).await;
    println!("ops={ops} elapsed_ns={}", workload(ops).await.as_nanos());
}

async fn lead(name: String, ops: u64) {
    match name.as_str() {
        "yield" => time(speed::yielding, ops).await,
        "pingpong" => time(speed::pingpong, ops).await,
        "ring" => time(speed::ring, ops).await,
        "fanin" => time(speed::fanin, ops).await,
        "spawn" => time(speed::spawning, ops).await,
        "timeout" => time(speed::timeout, ops).await,
        "mutex" => time(speed::mutex, ops).await,
        "tree" => time(mixed::tree, ops).await,
        "pairs" => time(mixed::pairs, ops).await,
        "uneven" => time(mixed::uneven, ops).await,
        "4k" => time(mixed::copies::<512>, ops).await,
        "64k" => time(mixed::copies::<8192>, ops).await,
        "timers" => time(mixed::timers, ops).await,
        "rendezvous" => time(channels::rendezvous, ops).await,
        "mpmc" => time(channels::mpmc, ops).await,
        "select" => time(channels::select, ops).await,
        "group" => time(channels::groups::<0>, ops).await,
        "forkjoin" => time(channels::groups::<15_000>, ops).await,
        "parked" => footprint::parked(ops).await,
        _ => usage(),
    }
}

fn main() {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let (name, ops, threads) = match args.as_slice() {
        [name, ops] => (name, parse_count(ops), 1),
        [name, ops, threads] => (name, parse_count(ops), parse_count(threads)),
        _ => usage(),
    };
    if ops % OPS_UNIT != 0 {
        usage();
    }
    let mut builder = match threads {
        1 => Builder::new_current_thread(),
        _ => Builder::new_multi_thread(),
    };
    builder.worker_threads(threads as usize);
    // The timer driver slows the scheduler down, so it is on only where it is needed.
    if ["timeout", "timers", "select", "group", "forkjoin", "parked"].contains(&name.as_str()) {
        builder.enable_time();
    }
    let runtime = builder.build().expect("no runtime");
    // A spawned task is woken faster than the future that block_on itself polls.
    let task = runtime.spawn(lead(name.clone(), ops));
    runtime.block_on(task).expect("the workload failed");
}
