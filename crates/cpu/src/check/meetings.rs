//! Judges barriers and warp collectives.
//!
//! Threads that have exited are not waited for, so missing a meeting is no bug in itself. It is one
//! if the thread goes round it, and on to the code that those who met go on to.

use gantry_simt::runtime::WARP;
use gantry_simt::runtime::check::{Event, Report};

use super::Kind;
use super::observer::{Cause, Origin, Watch};
use crate::block::bits;

#[derive(Default)]
pub struct Meetings {
    threads: Vec<Thread>,
    /// How many barriers the block has passed.
    passed: u32,
    /// The site of the coming barrier, with its first thread, and how many are there.
    barrier: Option<(u32, usize)>,
    arrivals: usize,
    /// In each warp, the lanes that wait at a collective for others.
    waiting: [u32; 32],
    is_used: bool,
}

#[derive(Clone, Copy, Default)]
struct Thread {
    barriers: u32,
    /// The site of a meeting that expected it, and that it has not come to.
    missed: Option<u32>,
    /// The site of its latest access after all meetings.
    late: Option<u32>,
}

impl Meetings {
    pub fn prepare(&mut self, threads: usize) {
        self.threads.resize(threads, Thread::default());
    }

    pub fn begin_block(&mut self) {
        if self.is_used {
            let mut threads = std::mem::take(&mut self.threads);
            threads.fill(Thread::default());
            *self = Self { threads, ..Self::default() };
        }
    }

    pub fn note_late_access(&mut self, report: &Report) {
        self.is_used = true;
        bits(report.lanes)
            .for_each(|lane| self.threads[report.thread as usize + lane].late = Some(report.site));
    }

    fn close_barrier(&mut self) {
        let Some((site, _)) = self.barrier.take() else { return };
        self.passed += 1;
        if std::mem::take(&mut self.arrivals) < self.threads.len() {
            for absent in self.threads.iter_mut().filter(|it| it.barriers < self.passed) {
                absent.missed.get_or_insert(site);
            }
        }
    }
}

impl Watch<'_> {
    /// A barrier has opened once a thread that came to it is heard from again.
    pub fn catch_up_with(&mut self, thread: usize) {
        let meetings = &mut self.records.meetings;
        if meetings.threads[thread].barriers > meetings.passed {
            meetings.close_barrier();
            self.records.order.pass_barrier();
        }
    }

    pub fn arrive_at_barrier(&mut self, report: &Report, aligned: bool) {
        let (meetings, first) = (&mut self.records.meetings, report.thread as usize);
        let lowest = first + report.lanes.trailing_zeros() as usize;
        let (site, earliest) = *meetings.barrier.get_or_insert((report.site, lowest));
        meetings.is_used = true;
        meetings.arrivals += report.lanes.count_ones() as usize;
        let mut skipper = None;
        for thread in bits(report.lanes).map(|lane| first + lane) {
            meetings.threads[thread].barriers += 1;
            skipper = skipper.or(meetings.threads[thread].missed.take().map(|site| (site, thread)));
        }
        if let Some((missed, thread)) = skipper {
            self.report_bypass(missed, thread);
        }

        let [own, other] = [report.site, site].map(|site| self.checks.sites[site as usize]);
        if aligned && other.event == own.event && other.offset != own.offset {
            self.report(Kind::Sync, report.site, lowest, |watch, finding| {
                finding.message = "the threads of a block wait at different barriers".into();
                let other = format!("{} waits at another", watch.name_thread(earliest));
                finding.other = watch.place(site).map(|place| (other, place));
            });
        }
    }

    /// A gang that has collectives is a warp.
    pub fn arrive_at_collective(&mut self, report: &Report, is_shuffle: bool) {
        let (first, site, mut left) = (report.thread as usize, report.site, report.lanes);
        let existing =
            !u32::MAX.unbounded_shl((self.records.meetings.threads.len() - first) as u32);
        self.records.meetings.is_used = true;
        while let Some(lane) = bits(left).next() {
            let members = report.words[lane];
            let group = bits(left)
                .filter(|&it| report.words[it] == members)
                .fold(0, |all, it| all | 1 << it);
            left &= !group;
            self.check_mask(report, group, members);

            let meetings = &mut self.records.meetings;
            bits(group).for_each(|lane| meetings.threads[first + lane].missed = None);
            let waiting = &mut meetings.waiting[first / WARP];
            let (present, absent) =
                ((group | *waiting) & members, members & existing & !(group | *waiting));
            *waiting = if absent == 0 { *waiting & !members } else { *waiting | group };
            bits(absent)
                .for_each(|lane| _ = meetings.threads[first + lane].missed.get_or_insert(site));
            self.records.order.meet(first, present | group);

            for lane in bits(if is_shuffle { group } else { 0 }) {
                let source = report.addresses[lane] as u32 % WARP as u32;
                if (present | group) >> source & 1 == 0 {
                    self.note_origin(Origin {
                        site,
                        thread: first + lane,
                        cause: Cause::Absent(source),
                    });
                }
            }
        }
    }

    fn check_mask(&mut self, report: &Report, group: u32, members: u32) {
        let (outsider, dissenter) =
            (bits(group & !members).next(), bits(members & report.lanes & !group).next());
        let lane = outsider.unwrap_or(group.trailing_zeros() as usize);
        let problem = match (outsider, dissenter) {
            (Some(_), _) => "which leaves the lane itself out".to_owned(),
            (None, Some(other)) => {
                format!("but lane {other}, which that names, gives {:#010x}", report.words[other])
            }
            (None, None) => return,
        };
        self.report(Kind::Sync, report.site, report.thread as usize + lane, |_, finding| {
            finding.message =
                format!("lane {lane} gives the member mask {members:#010x}, {problem}");
        });
    }

    pub fn find_bypassed_meetings(&mut self) {
        let meetings = &mut self.records.meetings;
        meetings.close_barrier();
        let threads = &meetings.threads;
        let mut suspects: Vec<_> =
            (0..).zip(threads).filter_map(|(at, it)| Some((it.missed?, it.late?, at))).collect();
        suspects.dedup_by_key(|&mut (missed, late, _)| (missed, late));
        suspects.retain(|&(missed, late, _)| {
            threads.iter().any(|it| it.missed != Some(missed) && it.late == Some(late))
        });
        suspects.into_iter().for_each(|(missed, _, thread)| self.report_bypass(missed, thread));
    }

    fn report_bypass(&mut self, site: u32, thread: usize) {
        let meeting = match self.checks.sites[site as usize].event {
            Event::Barrier { .. } => "a barrier at which others of its block wait",
            _ => "a warp operation whose member mask names it",
        };
        self.report(Kind::Sync, site, thread, |_, finding| {
            finding.message = format!("the thread goes on without coming to {meeting}");
        });
    }
}
