//! The rule that tells a secret by the name of its variable, option, argument or header.

/// Maps whose keys are another program's, which may call its secrets anything.
pub const FREE_MAPS: [&str; 2] = ["env", "headers"];

/// A word that ends in one of these names a secret wherever it stands: `PGPASSWORD`, `tokenValue`.
const SECRET_ENDINGS: &str = "token secret secrets password passwords passwd passphrase passcode authorization \
    cookie cookies apikey apikeys mnemonic connectionstring connstr";

/// These name a secret unless a later word shows that the value only describes one: `SSH_AUTH_SOCK`.
const SECRET_WORDS: &str = "auth oauth bearer credential credentials cred creds pat pwd psw psk dsn jwt sas \
    webhook keystore";

/// These name a secret only at the end, since `PW_TEST_REPORTER`, `OTP_ROOT` and `SALT_MASTER` are named after programs.
const LAST_WORDS: &str = "pw otp totp pin salt pepper signature";

/// Pairs of words that name a secret, though neither does alone.
const SECRET_PAIRS: &str = "connection-string connection-strings connection-str conn-string conn-str seed-phrase recovery-phrase \
    deploy-hook account-json config-data otlp-headers sonar-login";

/// Words that say where a secret is, or what it is for.
const DESCRIBING_WORDS: &str = "sock socket file path dir directory home store helper provider type method mode \
    scheme backend url uri endpoint host port domain issuer audience region user username email name id enabled \
    disabled required timeout ttl length version algorithm providers server aud preference rate count through";

/// Words that end like `bravekey` and `SSHPASS`, and are no secret.
const LOOKALIKES: &str = "monkey donkey turkey hockey jockey whiskey hotkey sortkey pubkey publickey \
    bypass compass surpass overpass askpass lowpass highpass multipass";

/// Before `key`, these words make it a key of a map, of a table or of a keyboard.
const PLAIN_KEYS: &str = "public pub sort foreign partition row range cache object idempotency issue group lookup dedupe hot prefix";

fn lists(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// The words of `DB_PASS`, `x-api-key` or `apiToken`, in lower case.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::with_capacity(name.len() + 4);
    let mut follows_lower_case = false;
    for c in name.chars() {
        if follows_lower_case && c.is_uppercase() {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphabetic() { c.to_ascii_lowercase() } else { ' ' });
        follows_lower_case = c.is_lowercase();
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

/// Whether a variable, an option, an argument or a header is named like a credential.
pub fn is_secret_name(name: &str) -> bool {
    // The shell's working folder, and git's names for a setting and for a public key.
    if name == "PWD" || name.starts_with("GIT_CONFIG_KEY_") || name == "user.signingkey" {
        return false;
    }
    // Bitwarden's and 1Password's unlocked vaults. Elsewhere a session is no secret, as in `DESKTOP_SESSION`.
    let name = name.trim_start_matches('-');
    if name == "BW_SESSION" || name.starts_with("OP_SESSION_") {
        return true;
    }
    let words = words(name);
    (0..words.len()).any(|at| names_a_secret(&words, at))
}

fn names_a_secret(words: &[String], at: usize) -> bool {
    let word = words[at].as_str();
    let before = at.checked_sub(1).map(|before| words[before].as_str());
    let later = &words[at + 1..];
    match word {
        _ if SECRET_ENDINGS.split(' ').any(|ending| word.ends_with(ending)) => true,
        _ if before.is_some_and(|before| lists(SECRET_PAIRS, &format!("{before}-{word}"))) => true,
        _ if lists(LAST_WORDS, word) => later.is_empty(),
        "key" | "keys" => before.is_some_and(|before| !lists(PLAIN_KEYS, before)),
        "pass" => before.is_some() || !later.iter().any(|later| lists(DESCRIBING_WORDS, later)),
        // Whoever has a webhook's address can post to it.
        "webhook" if later.first().is_some_and(|next| lists("url uri", next)) => true,
        _ if lists(SECRET_WORDS, word) => !later.iter().any(|later| lists(DESCRIBING_WORDS, later)),
        _ => (word.ends_with("key") || word.ends_with("pass")) && !lists(LOOKALIKES, word),
    }
}

/// Whether a name leaves no doubt, as `DB_PASSWORD` and `API_KEY` do and `TLS_KEY` and `auth` do not.
pub(super) fn is_surely_secret_name(name: &str) -> bool {
    let is_sure = |word: &String| {
        SECRET_ENDINGS.split(' ').any(|ending| word.ends_with(ending))
            || lists("pass pwd api access private master webhook", word)
    };
    is_secret_name(name) && !only_describes(name) && words(name).iter().any(is_sure)
}

/// The rule for an option, a URL's query and a connection string, where a bare `key` is a credential too.
pub fn is_secret_parameter(name: &str) -> bool {
    is_secret_name(name) || ["key", "sig", "pwd"].iter().any(|bare| bare.eq_ignore_ascii_case(name))
}

/// Whether `value` is a secret by its `name`. `tokens` may be a count or a list of credentials, so the value decides.
pub fn is_secret_variable(name: &str, value: &str) -> bool {
    let is_count = value.parse::<f64>().is_ok();
    let is_switch = lists("true false 0 1", &value.to_ascii_lowercase());
    (is_secret_name(name) && !is_switch)
        || (!is_count && words(name).last().is_some_and(|last| last == "tokens"))
}

/// Whether the value says something about a secret, and is none itself: `TOKEN_URL`, `SECRET_NAME`.
pub(super) fn only_describes(name: &str) -> bool {
    let words = words(name);
    words.last().is_some_and(|last| lists(DESCRIBING_WORDS, last))
        && !words.iter().any(|word| word == "webhook")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_of_credentials_are_known_in_any_style() {
        let names = "GITHUB_TOKEN PGPASSWORD DB_PASS API_KEY_2 x-api-key apiToken tokenValue wikiaccesskey Cookie \
            MYSQL_PWD pwd SSHPASS GPG_PASSPHRASE REDISCLI_AUTH GH_PAT GH_PAT_CI GOOGLE_CREDENTIALS SENTRY_DSN \
            SLACK_WEBHOOK_URL SECRET_KEY_BASE DOCKER_AUTH_CONFIG npm_config__auth TS_AUTHKEY bravekey secpass \
            CI_JOB_JWT_V2 NEXUS_PSW ConnectionStrings__Default SQL_CONN_STR X-Amz-Signature OPENAI_API_KEYS pass \
            COSMOS_PRIMARY_KEY HASH_KEY encryptionKeys VAULT_UNSEAL_KEYS PASS_PROD SEED_PHRASE AZURE_STORAGE_SAS KUBE_CONFIG_DATA \
            OTEL_EXPORTER_OTLP_HEADERS GCP_SERVICE_ACCOUNT_JSON KEYSTORE_BASE64 DB_PW";
        for name in names.split(' ') {
            assert!(is_secret_name(name), "{name}");
        }
    }

    #[test]
    fn everyday_names_are_no_credentials() {
        let names = "PATH key keys MONKEY KEYMAP max_tokens TOKENIZERS_PARALLELISM COOKIECUTTER_CONFIG BYPASS PWD \
            OLDPWD SSH_AUTH_SOCK XAUTHORITY GIT_AUTHOR_NAME GIT_CONFIG_KEY_0 GIT_ASKPASS GCM_CREDENTIAL_STORE \
            AUTH_SERVICE_PORT sortKey publicKey pattern passed pass_rate KEYTIMEOUT author PW_TEST_REPORTER OTP_ROOT \
            SALT_MASTER I_MPI_PIN_PROCESSOR_LIST AUTH_SERVER JWT_AUD OAUTH_PROVIDERS KEYSTORE_PATH";
        for name in names.split(' ') {
            assert!(!is_secret_name(name), "{name}");
        }
        assert!(!is_secret_variable("MAX_TOKENS", "4096"));
        assert!(is_secret_variable("API_TOKENS", "one,two"));
    }
}
