//! System calls that seccomp denies.

use std::collections::BTreeMap;
use std::io;

use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
    sock_filter,
};

/// An argument's place, a comparison and a value.
type Test = (u8, SeccompCmpOp, i32);
/// For each call: it is denied if all tests of any list hold, or always if there is no list.
pub type Rules = BTreeMap<i64, Vec<Vec<Test>>>;

/// `fchmodat2`, `setxattrat`, `removexattrat` and `file_setattr`, which have one number on all processors.
const NEWER_CHANGES: [i64; 4] = [452, 463, 466, 469];
/// The last that was looked at for this list. Any later one is said not to exist.
const LAST_KNOWN: u32 = 469;
/// In an ioctl's number: it passes data to the kernel, as those that set a file's flags do.
const IOCTL_WRITES: i32 = 1 << 30;

/// What changes a file or the system without Landlock seeing it.
pub fn changes() -> Rules {
    use libc::*;
    let always = [
        SYS_fchmod,
        SYS_fchmodat,
        SYS_fchown,
        SYS_fchownat,
        SYS_utimensat,
        SYS_truncate,
        SYS_setxattr,
        SYS_lsetxattr,
        SYS_fsetxattr,
        SYS_removexattr,
        SYS_lremovexattr,
        SYS_fremovexattr,
        SYS_add_key,
        SYS_keyctl,
        SYS_shmat,
        SYS_shmctl,
        SYS_msgsnd,
        SYS_msgrcv,
        SYS_msgctl,
        SYS_semctl,
        SYS_mq_unlink,
    ];
    let mut rules: Rules = always.into_iter().chain(NEWER_CHANGES).map(|call| (call, Vec::new())).collect();
    // Before Linux 6.2, Landlock lets a file be emptied by opening it for reading.
    let truncates = |flags| {
        [O_RDONLY, O_RDWR | O_WRONLY]
            .map(|mode| vec![(flags, MaskedEq((O_RDWR | O_WRONLY | O_TRUNC) as u64), mode | O_TRUNC)])
            .into()
    };
    // Of another process.
    rules.insert(SYS_prlimit64, vec![vec![(0, Ne, 0)]]);
    rules.insert(SYS_openat, truncates(2));
    rules.insert(
        SYS_ioctl,
        vec![vec![(1, MaskedEq(IOCTL_WRITES as u64), IOCTL_WRITES)], vec![(1, Eq, TIOCSTI as i32)]],
    );
    #[cfg(target_arch = "x86_64")]
    {
        rules.extend(
            [SYS_chmod, SYS_chown, SYS_lchown, SYS_utime, SYS_utimes, SYS_futimesat]
                .map(|call| (call, Vec::new())),
        );
        rules.insert(SYS_open, truncates(1));
    }
    rules
}

/// Every socket but netlink, by which programs list interfaces, and a connected pair.
pub fn network() -> Rules {
    let kind = || MaskedEq(0xf);
    // A datagram socket can send to any address, even one of a pair.
    let unconnected = [libc::SOCK_DGRAM, libc::SOCK_RAW].map(|value| vec![(1, kind(), value)]);
    [(libc::SYS_socket, vec![vec![(0, Ne, libc::AF_NETLINK)]]), (libc::SYS_socketpair, unconnected.into())]
        .into()
}

/// For the calling thread and all that it starts.
pub fn deny(rules: Rules) -> io::Result<()> {
    let compile = || {
        let test = |(argument, comparison, value): Test| {
            SeccompCondition::new(argument, SeccompCmpArgLen::Dword, comparison, value as u64)
        };
        let rule =
            |tests: Vec<Test>| SeccompRule::new(tests.into_iter().map(test).collect::<Result<_, _>>()?);
        let rules = rules
            .into_iter()
            .map(|(call, lists)| Ok((call, lists.into_iter().map(rule).collect::<Result<_, _>>()?)));
        let rules = rules.collect::<Result<_, seccompiler::BackendError>>()?;
        let denied = SeccompAction::Errno(libc::EPERM as u32);
        BpfProgram::try_from(SeccompFilter::new(
            rules,
            SeccompAction::Allow,
            denied,
            std::env::consts::ARCH.try_into()?,
        )?)
    };
    let program = [absent_calls().to_vec(), compile().map_err(io::Error::other)?].concat();
    seccompiler::apply_filter(&program).map_err(io::Error::other)
}

/// Answers "no such call", so that programs fall back to older ones: for io_uring and `openat2`, whose arguments
/// seccomp cannot see, and for numbers past the known ones, which x32's are too. seccompiler has no ranges.
fn absent_calls() -> [sock_filter; 5] {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JGT, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W};
    let step = |code: u32, k: u32, jt, jf| sock_filter { code: code as u16, jt, jf, k };
    [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0, 0),
        step(BPF_JMP | BPF_JGT | BPF_K, LAST_KNOWN, 2, 0),
        step(BPF_JMP | BPF_JEQ | BPF_K, libc::SYS_io_uring_setup as u32, 1, 0),
        step(BPF_JMP | BPF_JEQ | BPF_K, libc::SYS_openat2 as u32, 0, 1),
        step(BPF_RET | BPF_K, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32, 0, 0),
    ]
}
