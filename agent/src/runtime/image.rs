//! Why an image could not be pulled, from the words of whichever engine tried.

use slotwise_api::agent::Fault;

use crate::error::Failure;

pub fn is_denial(cause: &str) -> bool {
    mentions(
        cause,
        &["unauthorized", "denied", "no basic auth", "authentication required", "forbidden"],
    )
}

pub fn pull_failure(image: &str, has_login: bool, cause: &str) -> Failure {
    let missing =
        mentions(cause, &["manifest unknown", "not found", "does not exist", "name unknown"]);
    let reason = match (missing, is_denial(cause)) {
        _ if mentions(cause, &["no space left on device"]) => return Failure::disk_full(),
        (true, true) => format!("image not found, or it needs a registry login: {image}"),
        (true, false) => format!("image not found: {image}"),
        (false, true) if has_login => format!("the registry refuses the login for {image}"),
        (false, true) => format!("the image {image} needs a registry login"),
        (false, false) => format!("cannot pull {image}: {cause}"),
    };
    Failure::new(Fault::ImagePull, reason)
}

fn mentions(cause: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| cause.to_lowercase().contains(phrase))
}
