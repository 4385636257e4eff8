//! What the lanes of one warp are doing, and which of them run next.

use arrayvec::ArrayVec;
use gantry_check::lanes::{bits, lanes_where};
use gantry_simt::runtime::{Exchange, Suspension, WARP, Wait};

use super::collective;

/// Groups of lanes. No lane is in two, so there is always room.
type Groups<T> = ArrayVec<T, WARP>;

/// Lanes by the point at which they go on, with the lowest point last.
#[derive(Default)]
struct Points(Groups<(u32, u32)>);

impl Points {
    fn add(&mut self, point: u32, lanes: u32) {
        match self.0.iter().rposition(|&(other, _)| other >= point) {
            Some(at) if self.0[at].0 == point => self.0[at].1 |= lanes,
            Some(at) => self.0.insert(at + 1, (point, lanes)),
            None if self.0.is_empty() => self.0.push((point, lanes)),
            None => self.0.insert(0, (point, lanes)),
        }
    }
}

/// A whole warp's arrival at a barrier.
pub struct Arrival {
    /// With no number, it is the warpgroup's own.
    pub barrier: Option<u32>,
    /// How many threads the barrier expects, or 0 for all.
    pub threads: u32,
    /// Whether any lane stays until the barrier opens.
    pub waits: bool,
}

#[derive(Default)]
pub struct Warp {
    /// Lanes that have not exited.
    pub live: u32,
    /// The lanes of `at_barrier` that the barrier has not counted yet.
    arriving: u32,
    ready: Points,
    /// Lanes that gave [`Wait::Turn`].
    polling: Points,
    at_collective: Groups<Suspension>,
    at_barrier: Groups<Suspension>,
    /// Lanes that wait for an `mbarrier`, for the cluster or for registers.
    held: Groups<Suspension>,
    /// The lanes that have arrived in the present phase of the cluster's barrier, and those whose
    /// phase is over and that have not waited for it yet.
    cluster_arrived: u32,
    cluster_passed: u32,
    /// What each thread has, once `setmaxnreg` has changed it.
    pub registers: Option<u32>,
    pub exchange: Exchange,
}

impl Warp {
    pub fn restart(&mut self, lanes: u32) {
        self.live = lanes;
        self.arriving = 0;
        self.polling.0.clear();
        self.at_collective.clear();
        self.at_barrier.clear();
        self.held.clear();
        (self.cluster_arrived, self.cluster_passed, self.registers) = (0, 0, None);
        self.ready.0.clear();
        self.ready.0.push((0, lanes));
    }

    /// Takes the ready lanes with the lowest point. Returns the point, then the lanes.
    pub fn next(&mut self) -> Option<(u32, u32)> {
        self.ready.0.pop()
    }

    pub fn is_ready(&self) -> bool {
        !self.ready.0.is_empty()
    }

    pub fn is_polling(&self) -> bool {
        !self.polling.0.is_empty()
    }

    /// Makes the polling lanes ready.
    pub fn give_turn(&mut self) {
        while let Some((point, lanes)) = self.polling.0.pop() {
            self.ready.add(point, lanes);
        }
    }

    /// Notes where `lanes` stopped, and does the collectives that are now complete.
    pub fn suspend(&mut self, lanes: u32, suspensions: &[Suspension]) {
        self.live &= !lanes;
        for suspension in suspensions {
            let Suspension { lanes, point, wait, .. } = *suspension;
            self.live |= lanes;
            match wait {
                Wait::Nothing => self.ready.add(point, lanes),
                Wait::Turn => self.polling.add(point, lanes),
                Wait::Warp(_) => self.at_collective.push(*suspension),
                Wait::ClusterArrive => {
                    self.cluster_arrived |= lanes;
                    self.ready.add(point, lanes);
                }
                Wait::Phase | Wait::Cluster | Wait::Registers => self.held.push(*suspension),
                Wait::Block | Wait::Barrier | Wait::Arrive | Wait::Warpgroup => {
                    self.arriving |= lanes;
                    self.at_barrier.push(*suspension);
                }
            }
        }
        if !self.at_collective.is_empty() {
            self.do_collectives();
        }
    }

    /// Has all live lanes go on from one point. None of them may be anywhere else.
    pub fn go_on_at(&mut self, point: u32) {
        self.ready.0.push((point, self.live));
    }

    fn do_collectives(&mut self) {
        let (mut seen, mut released) = (0, 0);
        for group in &self.at_collective {
            let Wait::Warp(collective) = group.wait else { continue };
            let alike = self.at_collective.iter().filter(|other| other.wait == group.wait);
            let waiting = alike.fold(0, |lanes, other| lanes | other.lanes);
            while let Some(lane) = bits(group.lanes & !seen).next() {
                let members = self.exchange.members[lane];
                let present = waiting & lanes_where(&self.exchange.members, |it| it == members);
                seen |= present;
                if members & self.live & !present == 0 {
                    collective::perform(collective, present, &mut self.exchange);
                    released |= present;
                }
            }
        }
        if released != 0 {
            self.at_collective.retain(|group| {
                if group.lanes & released != 0 {
                    self.ready.add(group.point, group.lanes & released);
                }
                group.lanes &= !released;
                group.lanes != 0
            });
        }
    }

    /// Counts the warp in, if all its live lanes are at one barrier. Those that only arrive go on.
    pub fn arrive(&mut self) -> Option<Arrival> {
        if self.arriving != self.live {
            return None;
        }
        let operands = |group: &Suspension| match group.wait {
            Wait::Block => (Some(0), 0),
            Wait::Warpgroup => (None, 4 * WARP as u32),
            _ => {
                let lane = group.lanes.trailing_zeros() as usize % WARP;
                (Some(self.exchange.operand[lane]), self.exchange.value[lane] as u32)
            }
        };
        let (first, others) = self.at_barrier.split_first()?;
        let (barrier, threads) = operands(first);
        if others.iter().any(|group| operands(group).0 != barrier) {
            return None;
        }
        self.arriving = 0;
        if first.wait == Wait::Arrive || !others.is_empty() {
            self.release_from_barrier(|group| group.wait == Wait::Arrive);
        }
        Some(Arrival { barrier, threads, waits: !self.at_barrier.is_empty() })
    }

    /// Makes ready the lanes that the barrier has counted.
    pub fn leave_barrier(&mut self) {
        let arriving = self.arriving;
        self.release_from_barrier(|group| group.lanes & arriving == 0);
    }

    fn release_from_barrier(&mut self, is_released: impl Fn(&Suspension) -> bool) {
        for at in (0..self.at_barrier.len()).rev() {
            if is_released(&self.at_barrier[at]) {
                let group = self.at_barrier.swap_remove(at);
                self.ready.add(group.point, group.lanes);
            }
        }
    }

    pub fn is_held(&self) -> bool {
        !self.held.is_empty()
    }

    /// Makes ready the held lanes whose wait is over. `barrier` reads the `mbarrier` at an offset.
    pub fn release_held(&mut self, barrier: impl Fn(u32) -> u64, spare_registers: &mut i64) {
        let Exchange { value, operand, .. } = &self.exchange;
        self.held.retain(|&mut Suspension { lanes, point, wait, .. }| {
            let is_over = match wait {
                Wait::Phase => {
                    bits(lanes).any(|lane| (barrier(operand[lane]) ^ value[lane]) >> 63 != 0)
                }
                Wait::Cluster => lanes & !self.cluster_passed == 0,
                _ => {
                    let lane = lanes.trailing_zeros() as usize % WARP;
                    let (had, wanted) =
                        (self.registers.unwrap_or(operand[lane]), value[lane] as u32);
                    let left = *spare_registers + i64::from(had) - i64::from(wanted);
                    if left >= 0 {
                        (*spare_registers, self.registers) = (left, Some(wanted));
                    }
                    left >= 0
                }
            };
            if is_over {
                self.cluster_passed &= if wait == Wait::Cluster { !lanes } else { !0 };
                self.ready.add(point, lanes);
            }
            !is_over
        });
    }

    pub fn has_arrived_in_cluster(&self) -> bool {
        self.live & !self.cluster_arrived == 0
    }

    pub fn pass_cluster_barrier(&mut self) {
        self.cluster_passed |= std::mem::take(&mut self.cluster_arrived);
    }

    /// Lanes that wait at one `mbarrier`, with its offset.
    pub fn awaited_barriers(&self) -> impl Iterator<Item = (u32, u32)> {
        let waiting = self.held.iter().filter(|group| group.wait == Wait::Phase);
        let mut left = waiting.fold(0, |lanes, group| lanes | group.lanes);
        std::iter::from_fn(move || {
            let offset = self.exchange.operand[bits(left).next()?];
            let alike = left & lanes_where(&self.exchange.operand, |it| it == offset);
            left &= !alike;
            Some((alike, offset))
        })
    }

    pub fn waits(&self) -> impl Iterator<Item = Suspension> {
        self.held.iter().chain(&self.at_collective).chain(&self.at_barrier).copied()
    }
}

#[cfg(test)]
mod tests {
    use gantry_simt::runtime::Collective;

    use super::*;

    /// A warp whose `lanes` have run and stopped as `(lanes, point, wait)` says.
    fn stop(warp: &mut Warp, lanes: u32, stops: &[(u32, u32, Wait)]) {
        let stops =
            stops.iter().map(|&(lanes, point, wait)| Suspension { lanes, point, wait, offset: 0 });
        warp.suspend(lanes, &stops.collect::<Vec<_>>());
    }

    #[test]
    fn lanes_rejoin_at_the_lowest_point_and_pollers_go_last() {
        let mut warp = Warp::default();
        stop(&mut warp, 7, &[(1, 9, Wait::Nothing), (2, 5, Wait::Nothing), (4, 1, Wait::Turn)]);
        assert_eq!(warp.next(), Some((5, 2)));
        stop(&mut warp, 2, &[(2, 9, Wait::Nothing)]);
        assert_eq!([warp.next(), warp.next()], [Some((9, 3)), None]);
        warp.give_turn();
        assert_eq!(warp.next(), Some((1, 4)));
    }

    #[test]
    fn a_collective_waits_for_its_members_wherever_they_are() {
        let (mut warp, sum) = (Warp::default(), Wait::Warp(Collective::Add));
        warp.exchange.value[..5].copy_from_slice(&[1, 2, 4, 8, 16]);
        warp.exchange.members[..5].copy_from_slice(&[0b111, 0b111, 0b111, 0b11000, 0b11000]);
        stop(&mut warp, 0b11111, &[(0b11001, 1, sum), (0b10, 2, sum), (0b100, 3, Wait::Nothing)]);
        assert_eq!([warp.next(), warp.next()], [Some((1, 0b11000)), Some((3, 0b100))]);
        // The missing member exits.
        stop(&mut warp, 0b100, &[]);
        assert_eq!([warp.next(), warp.next()], [Some((1, 0b1)), Some((2, 0b10))]);
        assert_eq!(warp.exchange.result[..5], [3, 3, 0, 24, 24]);
    }

    #[test]
    fn a_warp_arrives_with_its_last_lane() {
        let mut warp = Warp::default();
        (warp.exchange.operand, warp.exchange.value) = ([3; WARP], [64; WARP]);
        stop(&mut warp, 3, &[(1, 1, Wait::Barrier), (2, 2, Wait::Nothing)]);
        assert!(warp.arrive().is_none() && warp.next() == Some((2, 2)));
        stop(&mut warp, 2, &[(2, 4, Wait::Arrive)]);
        let Arrival { barrier, threads, waits } = warp.arrive().unwrap();
        assert_eq!((barrier, threads, waits), (Some(3), 64, true));
        assert_eq!([warp.next(), warp.next()], [Some((4, 2)), None]);
        warp.leave_barrier();
        assert_eq!(warp.next(), Some((1, 1)));
    }
}
