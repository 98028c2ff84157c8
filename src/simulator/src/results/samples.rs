//! A run cut into equal stretches, for charts.

use super::{History, Waits};
use crate::time::{Millis, seconds};

const GIB: f64 = (1u64 << 30) as f64;

/// The means of one stretch of time.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Sample {
    /// Its middle, in seconds from the start.
    pub at: f64,
    /// The cores and GiB that pods request, pending ones included, unless they run on nodes of no pool.
    pub demand: [f64; 2],
    /// The cores and GiB that the pools' running instances can give to pods.
    pub capacity: [f64; 2],
    /// US dollars an hour, with licences and disks, on top of what is prepaid.
    pub hourly_price: f64,
    /// The waits of the pods that were created in it.
    pub waits: Option<Waits>,
}

impl History {
    /// So many stretches of equal length.
    pub fn samples(&self, count: usize) -> Vec<Sample> {
        let width = (self.end as u64).div_ceil(count.max(1) as u64).max(1) as Millis;
        let stretches = (0..self.end.max(1)).step_by(width as usize);
        let stretches: Vec<_> = stretches.map(|from| (from, (from + width).min(self.end.max(1)))).collect();
        let sample = |(from, to): &(Millis, Millis)| Sample { at: seconds((from + to) / 2), ..Sample::default() };
        let mut samples: Vec<_> = stretches.iter().map(sample).collect();
        let place = |time: Millis| ((time.max(0) / width) as usize).min(stretches.len() - 1);
        // Tells `add` of each stretch that a span touches, and of the share of it that the span covers.
        let mut spread = |(from, to): (Millis, Millis), add: &dyn Fn(&mut Sample, f64)| {
            for index in place(from)..=place(to) {
                let (first, last) = stretches[index];
                add(&mut samples[index], (to.min(last) - from.max(first)).max(0) as f64 / (last - first) as f64);
            }
        };
        for instance in self.own_instances() {
            spread(instance.life(), &|sample, share| sample.hourly_price += share * instance.disk_price.dollars());
            for run in &instance.runs {
                spread(run.span(), &|sample, share| {
                    sample.hourly_price += share * instance.price.dollars();
                    add(&mut sample.capacity, [instance.allocatable.cpu, instance.allocatable.memory], share);
                });
            }
        }
        for stretch in &self.prepaid {
            spread(stretch.span, &|sample, share| sample.hourly_price -= share * stretch.price.dollars());
        }
        let mut waits = vec![Vec::new(); stretches.len()];
        for pod in &self.pods {
            waits[place(pod.created)].extend(pod.wait());
            if pod.instance.is_none() || self.pool_of(pod).is_some() {
                spread((pod.since, pod.ended), &|sample, share| add(&mut sample.demand, pod.requests, share));
            }
        }
        samples.iter_mut().zip(waits).for_each(|(sample, waits)| sample.waits = Waits::of(waits));
        samples
    }
}

fn add(sum: &mut [f64; 2], [millicores, bytes]: [i64; 2], share: f64) {
    *sum = [sum[0] + share * millicores as f64 / 1000.0, sum[1] + share * bytes as f64 / GIB];
}
