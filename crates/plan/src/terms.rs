//! The part of a pool's configuration that any of its users may see.

use serde::{Deserialize, Serialize};
use slotwise_scheduler::PoolStatus;
use slotwise_units::{PlatformName, PoolName, Seconds};

use crate::{AllowedMount, Amounts, DefaultMount, PoolConfig, Rates, RunAs};

/// All that a preview needs besides the scheduler. It has no team's name and no variable's value.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Terms {
    pub pool: PoolName,
    pub description: String,
    pub status: PoolStatus,
    pub currency: String,
    pub default_platform: Option<PlatformName>,
    pub default_image: String,
    pub default_resources: Amounts,
    pub gpu_sharing: bool,
    pub time_limit: Limit,
    pub queue_limit: Limit,
    /// Whether a volume can be reached from every node.
    pub shared_storage: bool,
    /// Whether tasks run as their submitter's Unix account.
    pub run_as_submitter: bool,
    /// Widest first.
    pub topology_keys: Vec<String>,
    pub platforms: Vec<PlatformTerms>,
}

/// In seconds. A job that states no limit gets the default, or else the maximum.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Limit {
    pub default: Option<Seconds>,
    pub max: Option<Seconds>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct PlatformTerms {
    pub name: PlatformName,
    pub rates: Option<Rates>,
    pub default_mounts: Vec<DefaultMount>,
    pub allowed_mounts: Vec<AllowedMount>,
    pub allow_privileged: bool,
    pub allow_host_network: bool,
    pub group_networking: bool,
    pub rdma: bool,
}

impl Terms {
    pub fn platform(&self, name: &PlatformName) -> Option<&PlatformTerms> {
        self.platforms.iter().find(|platform| platform.name == *name)
    }
}

impl PoolConfig {
    pub fn terms(&self) -> Terms {
        let platforms = self.platforms.iter().map(|platform| PlatformTerms {
            name: platform.name.clone(),
            rates: platform.rates,
            default_mounts: platform.default_mounts.clone(),
            allowed_mounts: platform.allowed_mounts.clone(),
            allow_privileged: platform.allow_privileged,
            allow_host_network: platform.allow_host_network,
            group_networking: platform.group_networking,
            rdma: platform.rdma,
        });
        Terms {
            pool: self.name.clone(),
            description: self.description.clone(),
            status: self.status,
            currency: self.currency.clone(),
            default_platform: self.default_platform.clone(),
            default_image: self.default_image.clone(),
            default_resources: self.default_resources,
            gpu_sharing: self.gpu_sharing,
            time_limit: Limit { default: self.default_time_limit, max: self.max_time_limit },
            queue_limit: Limit { default: self.default_queue_limit, max: self.max_queue_limit },
            shared_storage: self.shared_storage.is_some(),
            run_as_submitter: self.run_as == RunAs::Submitter,
            topology_keys: self.topology_keys.clone(),
            platforms: platforms.collect(),
        }
    }
}
