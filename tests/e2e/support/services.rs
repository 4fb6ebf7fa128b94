//! S3 servers and OpenSearch. Each starts on its first use, is shared by all tests, and ends with them.

use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use super::installed;
use super::redis::free_port;

pub const ACCESS_KEY: &str = "testkey";
pub const SECRET: &str = "testsecret";
const START_PATIENCE: Duration = Duration::from_secs(300);

struct Service {
    port: u16,
    /// The server runs until this one's stdin closes.
    _keeper: Child,
}

/// `script` ends by becoming the server, which gets `$DIR` and `$PORT`.
fn start(script: &str, ready: &str) -> Service {
    let port = free_port();
    let keeper = r#"export DIR=$(mktemp -d); cd "$DIR"; sh -c "$1" </dev/null >log 2>&1 & read -r _; kill -9 $!; wait; rm -rf "$DIR""#;
    let mut command = Command::new("sh");
    command.args(["-c", keeper, "sh", script]).env("PORT", &port).env("TOOLS", installed(""));
    let keeper = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let client: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    let since = Instant::now();
    while client.get(format!("http://127.0.0.1:{port}{ready}")).call().is_err() {
        assert!(since.elapsed() < START_PATIENCE, "it did not start: {script}");
        std::thread::sleep(Duration::from_millis(200));
    }
    Service { port: port.parse().unwrap(), _keeper: keeper }
}

pub fn minio() -> u16 {
    static SERVER: OnceLock<Service> = OnceLock::new();
    let script = format!(
        r#"MINIO_ROOT_USER={ACCESS_KEY} MINIO_ROOT_PASSWORD={SECRET} MINIO_UPDATE=off MINIO_CALLHOME_ENABLE=off MINIO_BROWSER=off \
        exec "$TOOLS/minio/bin/minio" server data --address "127.0.0.1:$PORT" --certs-dir certs"#
    );
    SERVER.get_or_init(|| start(&script, "/minio/health/cluster")).port
}

/// Unlike MinIO, it honours the condition of a delete, as AWS does.
pub fn seaweed() -> u16 {
    static SERVER: OnceLock<Service> = OnceLock::new();
    let script = || {
        let ports = ["master", "volume", "filer"]
            .map(|part| format!("-{part}.port={} -{part}.port.grpc={}", free_port(), free_port()));
        format!(
            r#"AWS_ACCESS_KEY_ID={ACCESS_KEY} AWS_SECRET_ACCESS_KEY={SECRET} exec "$TOOLS/seaweed/bin/weed" server -dir="$DIR" \
            -ip=127.0.0.1 -master.telemetry=false -master.volumeSizeLimitMB=64 -volume.max=200 -s3 -s3.port="$PORT" \
            -s3.port.iceberg=0 -s3.port.grpc={} {}"#,
            free_port(),
            ports.join(" ")
        )
    };
    SERVER.get_or_init(|| start(&script(), "/healthz")).port
}

pub fn opensearch() -> u16 {
    static SERVER: OnceLock<Service> = OnceLock::new();
    let script = || {
        format!(
            r#"home="${{MINI_A_TEST_OPENSEARCH:?}}/libexec/opensearch"
            cp -r "$home/config" config; sed -i '/logs\/gc.log/d' config/jvm.options
            [ "$(id -u)" != 0 ] || {{ chown -R nobody .; as='setpriv --reuid=nobody --regid=nogroup --clear-groups'; }}
            exec $as env OPENSEARCH_JAVA_HOME="$MINI_A_TEST_OPENSEARCH/lib/jvm" OPENSEARCH_PATH_CONF="$DIR/config" \
            OPENSEARCH_TMPDIR="$DIR" OPENSEARCH_JAVA_OPTS='-Xms512m -Xmx512m' "$home/bin/opensearch" -Ediscovery.type=single-node \
            -Enetwork.host=127.0.0.1 -Ehttp.port="$PORT" -Etransport.port={} -Epath.data="$DIR/data" -Epath.logs="$DIR/logs" \
            -Ecluster.routing.allocation.disk.threshold_enabled=false"#,
            free_port()
        )
    };
    SERVER.get_or_init(|| start(&script(), "/_cluster/health?wait_for_status=yellow")).port
}
