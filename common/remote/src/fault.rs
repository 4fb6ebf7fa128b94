//! What went wrong, as the kinds of `io::Error` that tell callers what to do.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::time::Duration;

/// An error of one attempt, and the wait that the server asked for.
pub struct Fault {
    pub error: io::Error,
    pub retry_after: Option<Duration>,
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Fault {
        Fault { error, retry_after: None }
    }
}

/// Whether it may pass without anybody changing an option.
pub fn is_outage(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::ResourceBusy | ErrorKind::HostUnreachable | ErrorKind::TimedOut)
}

/// Whether other objects may still be read or written.
pub fn is_about_one_object(error: &io::Error) -> bool {
    !is_outage(error) && error.kind() != ErrorKind::InvalidInput
}

/// Keeps the error of one object, and passes on any other.
pub fn for_one<T>(outcome: io::Result<T>) -> io::Result<io::Result<T>> {
    match outcome {
        Err(error) if !is_about_one_object(&error) => Err(error),
        outcome => Ok(outcome),
    }
}

pub fn misconfigured(message: String) -> io::Error {
    io::Error::new(ErrorKind::InvalidInput, message)
}

pub fn late(place: &str, limit: Duration) -> io::Error {
    io::Error::new(ErrorKind::TimedOut, format!("{place} did not answer within {} ms", limit.as_millis()))
}

pub fn too_large(place: &str, limit: u64) -> io::Error {
    io::Error::new(ErrorKind::FileTooLarge, format!("{place} is larger than {limit} bytes"))
}

pub fn unreachable(place: &str, error: &(dyn Error + 'static)) -> io::Error {
    let cause = common::text::root_cause(error);
    match cause.contains("certificate") {
        true => {
            misconfigured(format!("{place} is not trusted ({cause}); name its authority in SSL_CERT_FILE"))
        }
        false => io::Error::new(ErrorKind::HostUnreachable, format!("{place} cannot be reached ({cause})")),
    }
}

/// For a status that the backend has no words of its own for. `detail` is the server's name for the error.
pub fn of_status(place: &str, status: u16, detail: &str, retry_after: Option<&str>) -> Fault {
    let answer = format!("{status} {}", common::text::clip(detail, 300));
    let answer = answer.trim_end();
    let error = match status {
        401 => misconfigured(format!("{place} does not accept the access key and secret ({answer})")),
        403 => io::Error::new(
            ErrorKind::PermissionDenied,
            format!("{place} denies access ({answer}); check the access key, the secret and their rights"),
        ),
        408 | 429 | 500 | 502..=504 => {
            io::Error::new(ErrorKind::ResourceBusy, format!("{place} is busy or failing ({answer})"))
        }
        _ => io::Error::other(format!("{place} answered {answer}")),
    };
    Fault {
        error,
        retry_after: retry_after.and_then(|seconds| seconds.parse().ok()).map(Duration::from_secs),
    }
}
