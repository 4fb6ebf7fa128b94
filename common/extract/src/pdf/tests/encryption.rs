//! Many files are encrypted only to forbid copying or printing, and open with the empty password.

use super::{Sample, at};
use crate::model::Remarks;
use crate::pdf::convert;
use crate::{Failure, Outcome};

struct Cipher {
    entries: &'static str,
    /// What proves the empty password, in hexadecimal.
    proof: &'static str,
    /// `BT /F 9 Tf 9 9 Td (Kiln) Tj ET` as the stream of the first page, in hexadecimal.
    content: &'static str,
}

const OLD_PROOF: &str = "87cd15e57b10d27c9f8145f1d1e9029d00000000000000000000000000000000";
const CIPHERS: [Cipher; 3] = [
    Cipher {
        entries: "/V 2 /R 3 /Length 128",
        proof: OLD_PROOF,
        content: "99bb1425748a84fc76de07b32580ff29ecd58eb96467b38bc7d6dace05ec",
    },
    Cipher {
        entries: "/V 4 /R 4 /Length 128 /CF << /StdCF << /CFM /AESV2 /Length 16 >> >> /StmF /StdCF /StrF /StdCF",
        proof: OLD_PROOF,
        content: "69696969696969696969696969696969a4c797e6778777c7d173f4ab21b7dab380a01ac99dc3c7bf78feb9891306fabc",
    },
    Cipher {
        entries: "/V 5 /R 5 /Length 256 /CF << /StdCF << /CFM /AESV3 /Length 32 >> >> /StmF /StdCF /StrF /StdCF \
                  /UE <bc733d1fa4bb1afbc8a9a1cb31cfb7ff9a9f78adf696dbc140eaca20678fe671> /OE (oooooooooooooooooooooooooooooooo)",
        proof: "07a695986ffb3351d82ff0e0c3261fd5d619fd6088f8ba6aaacb891ce43175a076767676767676767373737373737373",
        content: "696969696969696969696969696969698c9aabc14d7b08502b9227937d7ff5b7a3d0193c434c799eb96e1a0d4950e6bc",
    },
];

fn read(cipher: &Cipher, proof: &str) -> Outcome<String> {
    let byte = |at: usize| u8::from_str_radix(&cipher.content[at..at + 2], 16).expect("hexadecimal");
    let content: Vec<_> = (0..cipher.content.len()).step_by(2).map(byte).collect();
    let room = "?".repeat(content.len());
    let owner = "o".repeat(proof.len() / 2);
    let lock = format!("<< /Filter /Standard /P -3904 /O ({owner}) /U <{proof}> {} >>", cipher.entries);
    let file = Sample { pages: &[&room], objects: &[&lock], ..Sample::default() }.bytes();
    let file = String::from_utf8_lossy(&file).replace("/Root", "/Encrypt 10 0 R /ID [(a) (a)] /Root");
    let (before, after) = file.split_once(&room).expect("the page's stream");
    let file = [before.as_bytes(), &content, after.as_bytes()].concat();
    convert(file, Remarks::Shown).map(|reading| reading.converted.text)
}

#[test]
fn a_file_that_needs_no_password_is_read() {
    for cipher in &CIPHERS {
        assert_eq!(read(cipher, cipher.proof).expect(cipher.entries), "<!-- Page 1 -->\n\nKiln\n");
    }
}

#[test]
fn a_file_that_needs_a_password_is_an_error() {
    for cipher in &CIPHERS {
        let of_another_password = format!("0000{}", &cipher.proof[4..]);
        assert!(matches!(read(cipher, &of_another_password), Err(Failure::Encrypted)), "{}", cipher.entries);
    }
}

#[test]
fn a_file_whose_attachments_alone_need_a_password_is_read() {
    let locked = format!("/Filter /Standard /P -4 /V 4 /R 4 /O ({0}) /U ({0})", "o".repeat(32));
    let with = |ciphers: &str, is_inline: bool| {
        let lock = format!("<< {locked} /CF << /StdCF << /CFM /AESV2 >> >> /EFF /StdCF {ciphers} >>");
        let file = Sample { pages: &[&at(50, 100, "Kiln")], objects: &[&lock], ..Sample::default() }.bytes();
        let entry = format!("/Encrypt {} /Root", if is_inline { &lock } else { "10 0 R" });
        convert(String::from_utf8_lossy(&file).replace("/Root", &entry).into(), Remarks::Shown)
    };
    for is_inline in [false, true] {
        for ciphers in ["/StmF /Identity /StrF /Identity", ""] {
            assert_eq!(with(ciphers, is_inline).expect(ciphers).converted.text, "<!-- Page 1 -->\n\nKiln\n");
        }
        for ciphers in ["/StmF /StdCF /StrF /Identity", "/StrF /StdCF"] {
            assert!(matches!(with(ciphers, is_inline), Err(Failure::Encrypted)), "{ciphers}");
        }
    }
}
