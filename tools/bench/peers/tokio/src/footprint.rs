//! The memory of tasks that each wait on a channel of their own.

use crate::expect_sum;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use tokio::sync::mpsc::unbounded_channel;
use tokio::time::sleep;

const SETTLE: Duration = Duration::from_millis(100);

static ARRIVALS: AtomicU64 = AtomicU64::new(0);

fn status_bytes(field: &str) -> i64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let (_, rest) = status.split_once(field).unwrap();
    let kib: i64 = rest.split_whitespace().next().unwrap().parse().unwrap();
    kib * 1024
}

pub async fn parked(n: u64) {
    let (answer, mut answers) = unbounded_channel();
    // The list is resident before the measure starts.
    let mut inboxes = vec![answer.clone(); n as usize];
    let (resident, page_tables) = (status_bytes("VmRSS:"), status_bytes("VmPTE:"));
    for inbox in &mut inboxes {
        let (to, mut words) = unbounded_channel::<u64>();
        *inbox = to;
        let answer = answer.clone();
        tokio::spawn(async move {
            ARRIVALS.fetch_add(1, Ordering::Relaxed);
            answer.send(words.recv().await.unwrap()).unwrap();
        });
    }
    while ARRIVALS.load(Ordering::Relaxed) < n {
        sleep(Duration::from_millis(1)).await;
    }
    sleep(SETTLE).await;
    println!(
        "ops={n} resident_bytes={} page_table_bytes={}",
        status_bytes("VmRSS:") - resident,
        status_bytes("VmPTE:") - page_tables,
    );
    let mut sum = 0;
    for (inbox, word) in inboxes.iter().zip(1..) {
        inbox.send(word).unwrap();
        sum += answers.recv().await.unwrap();
    }
    expect_sum(sum, n);
}
