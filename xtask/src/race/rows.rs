//! The results that the harness writes.

use anyhow::{Result, bail};

/// What the harness calls the `libcuda.so.1` under test.
pub const OURS: &str = "CUDA";

pub struct Set {
    pub name: &'static str,
    pub title: &'static str,
    pub rows: Vec<Row>,
}

pub struct Row {
    pub name: String,
    pub unit: String,
    pub ours: Entry,
    /// Never empty.
    pub peers: Vec<Entry>,
}

pub struct Entry {
    pub runtime: String,
    pub time: f64,
    /// Compilation and the first launch, in milliseconds.
    pub first: f64,
}

impl Set {
    pub fn parse(name: &'static str, title: &'static str, text: &str) -> Result<Self> {
        let mut rows: Vec<Row> = Vec::new();
        for line in text.lines() {
            let [row, runtime, time, unit, first] = line.split('\t').collect::<Vec<_>>()[..] else {
                bail!("the harness wrote a line that is not a result: {line}");
            };
            let entry =
                Entry { runtime: runtime.into(), time: time.parse()?, first: first.parse()? };
            match rows.last_mut() {
                _ if runtime == OURS => {
                    let (name, unit) = (row.into(), unit.into());
                    rows.push(Row { name, unit, ours: entry, peers: Vec::new() });
                }
                Some(last) if last.name == row => last.peers.push(entry),
                _ => bail!("gantry has no result for `{row}`"),
            }
        }
        if let Some(alone) = rows.iter().find(|row| row.peers.is_empty()) {
            bail!("no peer has a result for `{}`", alone.name);
        }
        Ok(Self { name, title, rows })
    }

    /// The rows other than those of launch overhead.
    pub fn workloads(&self) -> Vec<&Row> {
        self.rows.iter().filter(|row| row.is_workload()).collect()
    }

    pub fn geometric_mean(&self) -> f64 {
        let workloads = self.workloads();
        (workloads.iter().map(|row| row.ratio().ln()).sum::<f64>() / workloads.len() as f64).exp()
    }
}

impl Row {
    pub fn is_workload(&self) -> bool {
        self.unit == "ms"
    }

    /// Above 1, gantry is faster than the fastest peer.
    pub fn ratio(&self) -> f64 {
        self.ratio_of(|entry| entry.time)
    }

    pub fn ratio_of(&self, time: fn(&Entry) -> f64) -> f64 {
        self.peers.iter().map(time).fold(f64::INFINITY, f64::min) / time(&self.ours)
    }
}
