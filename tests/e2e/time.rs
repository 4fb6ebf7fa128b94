use std::net::UdpSocket;
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use crate::support::{Client, each, mini_a};

fn time(options: &[&str]) -> Client {
    Client::connect(&mut mini_a(&[&["time"], options].concat()))
}

fn convert(client: &mut Client, mut arguments: Value) -> Result<Value, Value> {
    arguments["operation"] = "convert".into();
    client.attempt("timezone-tools", arguments)
}

fn epoch_now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs()
}

#[test]
fn the_current_time_has_every_key_of_the_original() {
    let before = epoch_now();
    let now = time(&[])
        .call("current-time", json!({"timezone": "asia/kolkata", "format": "date", "locale": "de_DE"}));
    let keys = "timezone timezoneDisplay timezoneAbbreviation offset offsetSeconds offsetHours iso8601 zonedISO formatted date \
        time unixEpochSeconds unixEpochMilliseconds dayOfWeek dayOfYear weekOfYear weekYear isDaylightSaving locale timeSource";
    assert!(now.as_object().unwrap().keys().eq(keys.split_whitespace()));
    assert!((before..=epoch_now()).contains(&now["unixEpochSeconds"].as_u64().unwrap()));
    for (key, expected) in [
        ("timezone", json!("Asia/Kolkata")),
        ("timezoneDisplay", json!("Indische Normalzeit")),
        ("timezoneAbbreviation", json!("IST")),
        ("offset", json!("+05:30")),
        ("offsetHours", json!(5.5)),
        ("formatted", now["date"].clone()),
        ("locale", json!("de-DE")),
        ("timeSource", json!("system")),
    ] {
        assert_eq!(now[key], expected, "{key}");
    }
    assert!(now["zonedISO"].as_str().unwrap().ends_with("+05:30[Asia/Kolkata]"));
}

#[test]
fn fault_55_any_host_zone_is_survived_and_the_local_one_is_used() {
    for (host, expected) in [
        ("CEST", "UTC"),
        ("EDT", "UTC"),
        ("IST", "UTC"),
        ("", "UTC"),
        ("no/such zone", "UTC"),
        ("Asia/Tokyo", "Asia/Tokyo"),
        ("ABC-3", "+03:00"),
    ] {
        assert_eq!(
            Client::connect(mini_a(&["time"]).env("TZ", host)).call("current-time", json!({}))["timezone"],
            expected,
            "{host}"
        );
    }
    let mut client = Client::connect(mini_a(&["time", "timezone=Europe/Lisbon"]).env("TZ", "Asia/Tokyo"));
    assert_eq!(client.call("current-time", json!({}))["timezone"], "Europe/Lisbon");
    for (typed, expected) in
        [("new york", "America/New_York"), ("UTC+5:45", "+05:45"), ("-0800", "-08:00"), ("utc", "UTC")]
    {
        assert_eq!(client.call("current-time", json!({"timezone": typed}))["timezone"], expected);
    }
    for (typed, suggested) in [
        ("IST", "Asia/Kolkata or Europe/Dublin"),
        ("pdt", "America/Los_Angeles"),
        ("Europe/Lisboa", "Europe/Lisbon"),
    ] {
        assert!(
            client
                .failure("invalid-argument", "current-time", json!({"timezone": typed}))
                .contains(suggested),
            "{typed}"
        );
    }
}

#[test]
fn a_time_is_read_in_each_spelling() {
    let mut client = time(&["timezone=Europe/Lisbon"]);
    for mut arguments in [
        json!({"datetime": "2027-07-01T12:00:00Z"}),
        json!({"datetime": "2027-07-01T13:00"}),
        json!({"datetime": "2027-07-01 14:00:00", "sourceTimezone": "Europe/Berlin"}),
        json!({"datetime": "2027-07-01T17:30+05:30", "sourceTimezone": "Europe/Berlin"}),
        json!({"datetime": "2027-07-01T08:00-04:00[America/New_York]"}),
        json!({"datetime": "2027-07-01T08:00[America/New_York]"}),
        json!({"datetime": "2027-07-01 08:00 EDT", "inputFormat": "yyyy-MM-dd HH:mm z", "sourceTimezone": "America/New_York"}),
        json!({"datetime": 1814443200}),
        json!({"datetime": "1814443200000"}),
        json!({"datetime": "1 de Julho de 2027, 13h", "inputFormat": "d 'de' MMMM 'de' yyyy, H'h'", "locale": "pt"}),
    ] {
        arguments["targetTimezone"] = "Asia/Tokyo".into();
        let converted = convert(&mut client, arguments.clone()).unwrap();
        assert_eq!(converted["targetZonedISO"], "2027-07-01T21:00:00+09:00[Asia/Tokyo]", "{arguments}");
        assert_eq!((&converted["unixEpochSeconds"], converted.get("note")), (&json!(1814443200), None));
    }
    for text in [
        "01/07/2027",
        "2027-02-30",
        "tomorrow",
        "2027-07-01T08:00+09:00[America/New_York]",
        "9999-12-31T23:59",
    ] {
        let error = convert(&mut client, json!({"datetime": text, "targetTimezone": "UTC"})).unwrap_err();
        assert_eq!(error["error"], "invalid-argument", "{text}");
    }
    let clock = json!({"datetime": "3:00 pm", "inputFormat": "h:mm a", "sourceTimezone": "UTC", "targetTimezone": "Tokyo", "outputFormat": "time", "search": "x"});
    let today = convert(&mut client, clock).unwrap();
    assert_eq!([&today["formatted"], &today["note"]], ["00:00:00", "This operation does not use search."]);
    assert!(
        convert(&mut client, json!({})).unwrap_err()["message"]
            .as_str()
            .unwrap()
            .contains("`targetTimezone`")
    );
}

#[test]
fn fault_56_gaps_and_folds_are_settled_and_explained() {
    let mut client = time(&[]);
    for (zone, datetime, choice, expected, note) in [
        (
            "Europe/Berlin",
            "2027-03-28 02:30",
            "",
            "2027-03-28T03:30:00+02:00",
            "does not exist in Europe/Berlin: clocks go forward 60 minutes",
        ),
        ("Europe/Berlin", "2027-03-28 02:30", "earlier", "2027-03-28T01:30:00+01:00", "does not exist"),
        ("Australia/Lord_Howe", "2027-10-03 02:15", "", "2027-10-03T02:45:00+11:00", "forward 30 minutes"),
        ("Europe/Berlin", "2027-10-31 02:30", "", "2027-10-31T02:30:00+02:00", "occurs twice"),
        ("Europe/Berlin", "2027-10-31 02:30", "later", "2027-10-31T02:30:00+01:00", "occurs twice"),
    ] {
        let mut arguments = json!({"datetime": datetime, "sourceTimezone": zone, "targetTimezone": "UTC", "disambiguation": choice});
        let converted = convert(&mut client, arguments.clone()).unwrap();
        assert_eq!(converted["sourceIso8601"], expected);
        assert!(converted["note"].as_str().unwrap().contains(note), "{converted}");
        arguments["disambiguation"] = "reject".into();
        assert_eq!(convert(&mut client, arguments).unwrap_err()["error"], "ambiguous");
    }
}

#[test]
fn zones_are_compared_at_a_date_and_listed() {
    let mut client = time(&[]);
    // In mid-March, America has changed its clocks and Europe has not.
    for (day, formatted, hours) in [("2027-01-15", "-05:00", -5.0), ("2027-03-20", "-04:00", -4.0)] {
        let arguments = json!({"operation": "difference", "firstTimezone": "Europe/London", "secondTimezone": "America/New_York", "datetime": day});
        let result = client.call("timezone-tools", arguments);
        assert_eq!(
            (&result["differenceFormatted"], &result["differenceHours"]),
            (&json!(formatted), &json!(hours))
        );
    }
    let found = client.call("timezone-tools", json!({"operation": "list", "search": "LISB"}));
    assert_eq!(found, json!({"operation": "list", "timezones": ["Europe/Lisbon"]}));
    let all = client.call("timezone-tools", json!({"operation": "list"}));
    assert!(each(&all["timezones"], "").is_sorted() && each(&all["timezones"], "").len() > 400);
    assert!(client.failure("invalid-argument", "sleep", json!({"milliseconds": -1})).contains("at least 0"));
}

/// Answers one request as a server whose clock is an hour ahead.
fn answer_ntp(socket: &UdpSocket) {
    const SECONDS_FROM_1900_TO_1970: u64 = 2_208_988_800;
    let mut packet = [0; 48];
    let (_, client) = socket.recv_from(&mut packet).unwrap();
    let ahead = ((epoch_now() + 3600 + SECONDS_FROM_1900_TO_1970) << 32).to_be_bytes();
    packet.copy_within(40..48, 24);
    // Version 4, server mode; stratum 1.
    packet[..2].copy_from_slice(&[0x24, 1]);
    packet[32..40].copy_from_slice(&ahead);
    packet[40..48].copy_from_slice(&ahead);
    socket.send_to(&packet, client).unwrap();
}

#[test]
fn only_listed_ntp_servers_are_asked() {
    let [listed, silent, unlisted] = [(); 3].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
    let address = |socket: &UdpSocket| socket.local_addr().unwrap().to_string();
    let mut client = time(&[&format!("ntpservers={},{}", address(&listed), address(&silent))]);
    std::thread::spawn(move || answer_ntp(&listed));
    let atomic = client.call("current-time", json!({"timeSource": "atomic", "ntpTimeoutMs": 30000}));
    assert!(
        atomic["timeSource"] == "atomic"
            && atomic["unixEpochSeconds"].as_u64().unwrap().abs_diff(epoch_now() + 3600) < 60
    );

    client.failure("unavailable", "current-time", json!({"ntpServer": address(&silent), "ntpTimeoutMs": 50}));
    for client in [&mut client, &mut time(&[])] {
        assert!(
            client
                .failure(
                    "forbidden",
                    "current-time",
                    json!({"timeSource": "atomic", "ntpServer": address(&unlisted)})
                )
                .contains("ntpservers")
        );
    }
    unlisted.set_nonblocking(true).unwrap();
    assert!(unlisted.recv(&mut [0; 48]).is_err());
}

#[test]
fn slips_are_understood_or_named_and_no_far_zone_is_suggested() {
    let mut client = time(&[]);
    let converted =
        convert(&mut client, json!({"datetime": "3pm", "sourceTimezone": "est", "targetTimezone": "UTC"}))
            .unwrap();
    assert!(converted["targetIso8601"].as_str().unwrap().contains("T20:00"), "{converted}");
    assert!(converted["note"].as_str().unwrap().contains("America/New_York"));
    for (typed, suggested) in
        [("Seattle", vec![]), ("Beijing", vec![]), ("Europe/Lisbonn", vec!["Europe/Lisbon"])]
    {
        let refused = client.attempt("current-time", json!({"timezone": typed})).unwrap_err();
        assert_eq!(each(&refused["suggestions"], ""), suggested);
    }
    let message = client.failure("invalid-argument", "current-time", json!({"where": "Lisbon"}));
    assert!(message.contains("The valid ones: timezone, "), "{message}");
}

#[test]
fn a_request_with_half_an_emoji_is_answered_under_its_id() {
    let mut client = time(&[]);
    client.send_line(r#"{"jsonrpc": "2.0", "id": 77, "method": "tools/call", "params": {"name": "current-time", "arguments": {"format": "'a\ud83d'"}}}"#);
    let reply = client.receive();
    assert_eq!(
        (&reply["id"], &reply["result"]["structuredContent"]["formatted"]),
        (&json!(77), &json!("a\u{fffd}"))
    );
}
