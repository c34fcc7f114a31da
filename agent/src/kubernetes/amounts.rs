//! Kubernetes's quantities, and what a Pod holds of its node.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Container, Pod};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use slotwise_slots::Foreign;
use slotwise_units::{Bytes, MilliCpus};

pub const GPU: &str = "nvidia.com/gpu";
pub const STORAGE: &str = "ephemeral-storage";

/// Thousandths of a CPU, bytes of memory, bytes of storage, and GPUs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Amounts([u64; 4]);

impl Amounts {
    pub fn of(list: Option<&BTreeMap<String, Quantity>>) -> Self {
        let read = |(name, scale)| parse(&list?.get(name)?.0, scale);
        Self([("cpu", 1000), ("memory", 1), (STORAGE, 1), (GPU, 1)].map(|it| read(it).unwrap_or(0)))
    }

    /// As kube-scheduler counts it.
    pub fn held_by(pod: &Pod) -> Self {
        let Some(spec) = &pod.spec else { return Self::default() };
        let statuses = pod.status.iter().flat_map(|it| it.container_statuses.iter().flatten());
        let requests = |container: &Container| {
            // One that is being resized holds the greater of its two sizes.
            let status = statuses.clone().find(|status| status.name == container.name);
            let present = status.and_then(|status| status.resources.as_ref()?.requests.as_ref());
            Self::of(container.resources.as_ref().and_then(|it| it.requests.as_ref()))
                .most(Self::of(present))
        };
        let (mut lasting, mut peak) = (Self::default(), Self::default());
        for container in spec.init_containers.iter().flatten() {
            let together = lasting.plus(requests(container));
            peak = peak.most(together);
            if container.restart_policy.as_deref() == Some("Always") {
                lasting = together;
            }
        }
        let containers = spec.containers.iter().map(requests).fold(lasting, Self::plus).most(peak);
        let whole = Self::of(spec.resources.as_ref().and_then(|it| it.requests.as_ref()));
        containers.most(whole).plus(Self::of(spec.overhead.as_ref()))
    }

    pub fn plus(self, other: Self) -> Self {
        self.with(other, u64::saturating_add)
    }

    pub fn less(self, other: Self) -> Self {
        self.with(other, u64::saturating_sub)
    }

    pub fn least(self, other: Self) -> Self {
        self.with(other, u64::min)
    }

    fn most(self, other: Self) -> Self {
        self.with(other, u64::max)
    }

    fn with(self, other: Self, combine: fn(u64, u64) -> u64) -> Self {
        Self(std::array::from_fn(|at| combine(self.0[at], other.0[at])))
    }

    pub fn typed(self) -> Foreign {
        let [cpu, memory, storage, gpus] = self.0;
        Foreign {
            cpu: MilliCpus(cpu),
            memory: Bytes(memory),
            storage: Bytes(storage),
            gpus: gpus.try_into().unwrap_or(u32::MAX),
        }
    }
}

/// In parts of which `scale` make one, rounded up.
pub fn parse(text: &str, scale: u128) -> Option<u64> {
    let (number, suffix) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
    let position = |names: &[&str]| names.iter().position(|name| *name == suffix);
    let binary = position(&["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]);
    let decimal = position(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]);
    let (twos, tens) = match (binary, decimal) {
        (Some(at), _) => (10 * at, 0),
        (_, Some(at)) => (0, 3 * at as i64 - 9),
        _ => (0, suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into()),
    };
    let (scaled, tens) = (digits.checked_mul(scale << twos)?, tens - fraction.len() as i64);
    let power = 10_u128.checked_pow(tens.unsigned_abs().try_into().ok()?)?;
    if tens < 0 { scaled.div_ceil(power) } else { scaled.checked_mul(power)? }.try_into().ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_quantity_is_read_in_each_of_its_forms() {
        for (text, scale, expected) in [
            ("250m", 1000, Some(250)),
            ("0.5", 1000, Some(500)),
            ("100u", 1000, Some(1)),
            ("1.5Gi", 1, Some(3 << 29)),
            ("129M", 1, Some(129_000_000)),
            ("12e3", 1, Some(12_000)),
            ("2E", 1, Some(2_000_000_000_000_000_000)),
            ("1288490188800m", 1, Some(1_288_490_189)),
            ("1e99", 1, None),
            ("-1", 1, None),
            ("4GB", 1, None),
        ] {
            assert_eq!(parse(text, scale), expected, "{text}");
        }
    }

    #[test]
    fn a_pod_holds_its_peak_and_its_overhead() {
        let cpu = |cpu: &str| json!({"name": cpu, "resources": {"requests": {"cpu": cpu}}});
        let mut lasting = cpu("1");
        lasting["restartPolicy"] = json!("Always");
        for (mut spec, expected) in [
            (json!({}), 5000),
            (json!({"initContainers": [cpu("4"), cpu("7")]}), 7000),
            (json!({"initContainers": [lasting, cpu("4")]}), 6000),
            (json!({"initContainers": [lasting, cpu("7")]}), 8000),
            (json!({"initContainers": [cpu("7"), lasting]}), 7000),
            (json!({"overhead": {"cpu": "250m"}, "resources": {"requests": {"cpu": "9"}}}), 9250),
        ] {
            spec["containers"] = json!([cpu("2"), cpu("3")]);
            let pod = serde_json::from_value(json!({"spec": spec})).unwrap();
            assert_eq!(Amounts::held_by(&pod).typed().cpu, MilliCpus(expected), "{spec}");
        }
    }
}
