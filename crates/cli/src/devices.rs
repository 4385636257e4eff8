//! `gantry devices`, and the check of a device's name.

use std::fmt::Write;

use anyhow::Result;
use gantry::raw::{self, Device};
use serde::Serialize;

#[derive(Serialize)]
struct Report {
    devices: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    /// What `--device` takes.
    id: String,
    name: String,
    compute_capability: String,
    multiprocessors: u32,
    memory_bytes: u64,
    warp_size: u32,
}

impl Row {
    fn of(device: &Device) -> Self {
        let info = device.info();
        let (major, minor) = info.compute_capability;
        Self {
            id: device.selector().to_owned(),
            name: info.name.clone(),
            compute_capability: format!("{major}.{minor}"),
            multiprocessors: info.multiprocessors,
            memory_bytes: info.memory_bytes,
            warp_size: info.warp_size,
        }
    }
}

/// The devices that a program would see, as a table or as JSON.
pub fn report(json: bool) -> Result<String> {
    let devices: Vec<Row> = raw::devices()?.iter().map(Row::of).collect();
    if json {
        return Ok(serde_json::to_string_pretty(&Report { devices })? + "\n");
    }
    let mut table = String::from("DEVICE  CAPABILITY  PROCESSORS      MEMORY  NAME\n");
    for Row { id, name, compute_capability, multiprocessors, memory_bytes, .. } in devices {
        let gib = memory_bytes as f64 / f64::from(1 << 30);
        writeln!(
            table,
            "{id:<6}  {compute_capability:>10}  {multiprocessors:>10}  {gib:>6.1} GiB  {name}"
        )?;
    }
    Ok(table)
}

/// Fails unless the device exists that `selector`, or else `GANTRY_DEVICE`, names.
/// A program that ignores CUDA's errors would never say.
pub fn require(selector: Option<&str>) -> Result<()> {
    selector.map_or_else(raw::devices, raw::select_devices)?;
    Ok(())
}

/// Reads `--device`. A device that is absent is an error later, not wrong usage.
pub fn parse_selector(text: &str) -> Result<String, gantry::Error> {
    match raw::select_devices(text) {
        Err(error) if error.kind() == gantry::ErrorKind::InvalidDevice => Err(error),
        _ => Ok(text.to_owned()),
    }
}
