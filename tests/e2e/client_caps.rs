//! Replies that every client takes and shows to its model: pictures without structured content, and nothing past 1 MB
//! or about 25,000 tokens.

use std::io::Cursor;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, GenericImageView, ImageEncoder, ImageFormat, RgbaImage};
use serde_json::{Value, json};

use crate::support::{Client, Folder, Random, installed, mini_a, mock, project, run};
use crate::web::site::{Reply, Site};

const DISPATCH: &str = "proxy-dispatch";
const FLAT: &str = "mcpproxymode=flat";
const DOT: &str = "R0lGODdh";

/// Noise, which no format can compress, below a transparent band.
fn noise(width: u32, height: u32) -> DynamicImage {
    let mut random = Random(7);
    let pixel = |_, y| match [0; 3].map(|_| random.below(256) as u8) {
        _ if y < height / 10 => [0; 4].into(),
        [red, green, blue] => [red, green, blue, 255].into(),
    };
    RgbaImage::from_fn(width, height, pixel).into()
}

fn encoded(picture: &DynamicImage, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    picture.write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

#[track_caller]
fn result(client: &mut Client, tool: &str, arguments: Value) -> Value {
    let mut message = client.request("tools/call", json!({"name": tool, "arguments": arguments}));
    assert!(message.to_string().len() < 1_000_000, "{tool}: {} bytes", message.to_string().len());
    message["result"].take()
}

fn said(result: &Value) -> String {
    result["content"].as_array().unwrap().iter().filter_map(|block| block["text"].as_str()).collect()
}

#[track_caller]
fn pictures(result: &Value) -> Vec<DynamicImage> {
    assert_eq!(result.get("structuredContent"), None);
    let decode = |block: &Value| {
        let format = ImageFormat::from_mime_type(block["mimeType"].as_str().unwrap()).unwrap();
        let bytes = BASE64_STANDARD.decode(block["data"].as_str().unwrap()).unwrap();
        image::load_from_memory_with_format(&bytes, format).unwrap()
    };
    result["content"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|block| block["type"] == "image")
        .map(decode)
        .collect()
}

fn proxy(options: &[&str]) -> Client {
    Client::connect(&mut mini_a(&[&["proxy", &format!("mcp={}", mock("a", &["camera"]))], options].concat()))
}

/// The arguments of `proxy-dispatch` that have the mock answer with `result`.
fn answering(result: &Value) -> Value {
    json!({"action": "call", "tool": "raw", "arguments": {"result": result.to_string()}})
}

fn of_text(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}

#[test]
fn a_large_picture_is_scaled_down_and_the_reply_says_so() {
    let large = encoded(&noise(1400, 1100), ImageFormat::Png);
    assert!(large.len() > 4_000_000);
    let small = encoded(&noise(40, 30), ImageFormat::Png);
    let long = encoded(&RgbaImage::new(10, 9000).into(), ImageFormat::Png);
    let webp = encoded(&noise(600, 500), ImageFormat::WebP);
    let folder = Folder::with([("large", &large), ("small", &small), ("long", &long), ("webp", &webp)]);
    let mut files = Client::connect(&mut folder.command(&["files", "root=wiki"]));
    let mut read = |path: &str| result(&mut files, "read-file", json!({"path": path}));

    let url = Site::of([("/", Reply::of("image/png", &large[..]))]).url("/");
    let fetched = result(
        &mut Client::connect(&mut mini_a(&["web", "allowprivate=true"])),
        "get-url",
        json!({"url": url}),
    );
    for reply in [read("large"), fetched] {
        let shown = pictures(&reply).remove(0);
        let (width, height) = shown.dimensions();
        assert!(
            said(&reply).contains(&format!("scaled down from 1400x1100 to {width}x{height}")),
            "{}",
            said(&reply)
        );
        assert!(width > 700 && (f64::from(width) / f64::from(height) - 14.0 / 11.0).abs() < 0.01);
        assert!(shown.get_pixel(5, 5).0.iter().all(|value| *value > 250), "what was transparent is white");
    }
    let untouched = read("small");
    assert_eq!(untouched["content"][1]["data"], BASE64_STANDARD.encode(&small));
    assert_eq!(said(&untouched), json!({"mimeType": "image/png", "size": small.len()}).to_string());
    assert!(pictures(&read("long"))[0].height() <= 8000);
    assert_eq!(pictures(&read("webp"))[0].dimensions(), (600, 500));
}

#[test]
fn a_photo_that_is_scaled_down_stays_upright() {
    // A TIFF header, and one tag: the orientation is 6, a quarter turn.
    let exif = b"MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    let mut photo = Vec::new();
    let mut encoder = JpegEncoder::new_with_quality(&mut photo, 100);
    encoder.set_exif_metadata(exif.to_vec()).unwrap();
    DynamicImage::from(noise(900, 400).into_rgb8()).write_with_encoder(encoder).unwrap();
    let folder = Folder::with([("a.jpg", photo)]);
    let reply = result(
        &mut Client::connect(&mut folder.command(&["files", "root=wiki"])),
        "read-file",
        json!({"path": "a.jpg"}),
    );
    assert_eq!(pictures(&reply)[0].dimensions(), (400, 900));
}

#[test]
fn through_the_proxy_a_picture_or_a_sound_has_blocks_only_and_loses_nothing() {
    let image = json!({"type": "image", "data": DOT, "mimeType": "image/gif"});
    let sound = json!({"type": "audio", "data": DOT, "mimeType": "audio/wav"});
    let embedded =
        json!({"type": "resource", "resource": {"uri": "a:b", "blob": DOT, "mimeType": "image/gif"}});
    let caption = json!({"type": "text", "text": "{\"width\": 1}"});
    for options in [&[][..], &[FLAT], &[FLAT, "mcpproxythreshold=5000"], &["outputschemas=true"]] {
        let mut client = proxy(options);
        assert!(client.tools().as_array().unwrap().iter().all(|tool| tool.get("outputSchema").is_none()));
        let mut through = |sent: Value| match options.contains(&FLAT) {
            true => result(&mut client, "raw", json!({"result": sent.to_string()})),
            false => result(&mut client, DISPATCH, answering(&sent)),
        };
        for block in [&image, &sound, &embedded] {
            let reply = through(json!({"content": [block], "structuredContent": {"width": 1, "copy": DOT}}));
            assert_eq!((&reply["content"][0], reply.get("structuredContent")), (block, None));
            assert!(said(&reply).contains("\"width\":1") && !said(&reply).contains(DOT), "{reply}");
        }
        let said_already = through(json!({"content": [caption, image], "structuredContent": {"width": 1}}));
        assert_eq!(said_already, json!({"content": [caption, image]}));
    }
    let mut strict = proxy(&[FLAT, "outputschemas=true"]);
    assert!(strict.tools().to_string().contains("outputSchema"));
    assert_eq!(result(&mut strict, "shoot", json!({}))["structuredContent"], json!({"width": 1}));
}

#[test]
fn an_upstreams_pictures_share_one_reply_and_a_long_sound_is_kept() {
    let data = BASE64_STANDARD.encode(encoded(&noise(700, 600), ImageFormat::Png));
    let image = json!({"type": "image", "data": data, "mimeType": "image/png"});
    let prose = json!({"type": "text", "text": "word ".repeat(18_000)});
    let mut client = proxy(&[]);
    let reply = result(&mut client, DISPATCH, answering(&json!({"content": [image, prose, image, image]})));
    assert_eq!((pictures(&reply).len(), said(&reply).matches("to fit in a reply").count()), (3, 3));

    let sound = json!({"type": "audio", "data": "QUJD".repeat(400_000), "mimeType": "audio/wav"});
    let kept = client.call(DISPATCH, answering(&json!({"content": [sound]})));
    assert_eq!(kept["mediaInFile"], 1);
    let kind = json!({"action": "readresult", "resultFile": kept["resultFile"], "path": "mimeType"});
    assert_eq!(client.call(DISPATCH, kind)["value"], "audio/wav");

    let sent = json!({"content": [image]});
    let bridged = proxy(&[FLAT])
        .request("tools/call", json!({"name": "raw", "arguments": {"result": sent.to_string()}}));
    assert!(bridged["result"] == sent);
}

#[test]
fn an_upstreams_picture_of_few_bytes_is_scaled_if_a_side_is_too_long() {
    let tall = encoded(&DynamicImage::new_luma8(8, 12_000), ImageFormat::Png);
    let of = |bytes: &[u8]| {
        answering(
            &json!({"content": [{"type": "image", "data": BASE64_STANDARD.encode(bytes), "mimeType": "image/png"}]}),
        )
    };
    let mut client = proxy(&[]);
    let reply = result(&mut client, DISPATCH, of(&tall));
    assert!((7900..=8000).contains(&pictures(&reply)[0].height()));
    assert!(said(&reply).contains("from 8x12000"));
    assert_eq!(client.call(DISPATCH, of(&tall[..tall.len() / 2]))["mediaInFile"], 1);
}

#[test]
fn base64_and_hex_are_kept_sooner_than_prose_and_the_reply_says_how_to_read_them() {
    let mut random = Random(7);
    let bytes: Vec<_> = (0..30_000).map(|_| random.below(256) as u8).collect();
    let hex: String = bytes[..24_000].iter().map(|byte| format!("{byte:02x}")).collect();
    let lines: Vec<_> = bytes.chunks(57).map(|line| BASE64_STANDARD.encode(line)).collect();
    let mut client = proxy(&[]);
    for text in [BASE64_STANDARD.encode(&bytes), lines.join("\n"), hex] {
        let said = said(&result(&mut client, DISPATCH, answering(&of_text(&text))));
        assert!(said.contains("action `readresult`") && !said.contains(r#""content":[]"#), "{said:.300}");
    }
    let code = "const firstChildNode = getElementsByTagName(src/components/NavigationBar);\n".repeat(1000);
    assert!(said(&result(&mut client, DISPATCH, answering(&of_text(&code)))) == code);
}

#[test]
fn proxy_dispatch_keeps_what_is_over_25000_tokens_unless_told_otherwise() {
    let mut client = proxy(&[]);
    let prose = "Four words a line\n";
    for (sent, is_kept) in [
        (of_text(&prose.repeat(4000)), false),
        (of_text(&prose.repeat(6000)), true),
        (of_text(&"語".repeat(20_000)), false),
        (of_text(&"語".repeat(26_000)), true),
        (of_text(&"1,".repeat(30_000)), true),
        (of_text(&"\0".repeat(90_000)), true),
        (
            json!({"content": of_text(&prose.repeat(3000))["content"], "structuredContent": {"a": prose.repeat(3000)}}),
            true,
        ),
        (json!({"content": [], "_meta": {"a": prose.repeat(60_000)}}), true),
    ] {
        let reply = result(&mut client, DISPATCH, answering(&sent));
        assert_eq!(reply["structuredContent"]["resultFile"].is_string(), is_kept, "{:.80}", sent.to_string());
    }
    let log = of_text(&format!("first\n{}last\n", prose.repeat(10_000)));
    let kept = client.call(DISPATCH, answering(&log));
    assert!(kept["preview"].as_str().unwrap().starts_with("first\n"));
    assert!(kept["previewEnd"].as_str().unwrap().ends_with("last\n"));

    let error = json!({"jsonrpc": "2.0", "id": "ID", "error": {"code": 1, "message": "No.", "data": prose.repeat(60_000)}});
    let line = format!("{}\n", error.to_string().replace("\"ID\"", "ID"));
    let refused =
        result(&mut client, DISPATCH, json!({"action": "call", "tool": "raw", "arguments": {"line": line}}));
    assert!(said(&refused).contains("No.") && said(&refused).len() < 1000);

    for (option, bytes) in [("mcpproxythreshold=3000000", 2_500_000), ("mcpproxythreshold=0", 500_000)] {
        let asked = json!({"action": "call", "tool": "big", "arguments": {"text": "x", "times": bytes}});
        let reply = proxy(&[option]).request("tools/call", json!({"name": DISPATCH, "arguments": asked}));
        assert_eq!(said(&reply["result"]).len(), bytes);
    }
}

#[test]
fn a_batch_of_long_refusals_stays_small() {
    let banned: Vec<_> = (0..20).map(|number| format!("{}{number}x", "p".repeat(90))).collect();
    let mut shell = Client::connect(&mut mini_a(&["shell", &format!("shellban={}", banned.join(","))]));
    let reply = result(&mut shell, "shell-batch", json!({"commands": vec![banned.join("; "); 50]}));
    assert_eq!(reply["structuredContent"]["results"][49]["blocked"], true);
    assert!(said(&reply).len() < 30_000, "{}", said(&reply).len());
}

#[test]
#[ignore = "needs the Python and TypeScript MCP clients"]
fn the_official_clients_take_a_picture_from_every_way_in() {
    let folder = Folder::with([("a.png", encoded(&noise(4, 4), ImageFormat::Png))]);
    let root = format!("root={}", folder.path("").display());
    let camera = format!("mcp={}", mock("a", &["camera"]));
    for (words, tool, arguments) in [
        (vec!["files", &root], "read-file", json!({"path": "a.png"})),
        (vec!["proxy", &camera], DISPATCH, json!({"action": "call", "tool": "shoot"})),
        (vec!["proxy", &camera, FLAT], "shoot", json!({})),
    ] {
        for schemas in ["outputschemas=false", "outputschemas=true"] {
            let target = [&[env!("CARGO_BIN_EXE_mini-a")], &words[..], &[schemas]].concat();
            let job = json!({"target": target, "mode": "legacy", "tool": tool, "arguments": arguments});
            let script = project().join("tests/clients/python_client.py");
            let python = run(Command::new(installed("venv/bin/python")).arg(script).arg(job.to_string()));
            assert!(python.json()["blocks"].as_array().unwrap().contains(&json!("image")), "{job}");

            let mut inspector = Command::new(installed("node_modules/.bin/mcp-inspector"));
            inspector.env("HOME", folder.path("")).arg("--cli").args(&target);
            inspector.args(["--method", "tools/call", "--tool-name", tool]);
            for (key, value) in arguments.as_object().unwrap() {
                inspector.arg("--tool-arg").arg(format!("{key}={}", value.as_str().unwrap()));
            }
            let blocks = run(&mut inspector).json()["content"].take();
            assert!(
                blocks.as_array().unwrap().iter().any(|block| block["type"] == "image"),
                "{job}: {blocks}"
            );
        }
    }
}
