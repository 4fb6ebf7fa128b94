//! The seccomp filter: which system calls go to the broker, and which are refused outright.

use libc::*;

use crate::sandbox::{Confinement, Means};

/// Calls that have one number on all processors: `fchmodat2`, `setxattrat`, `removexattrat`, `open_tree_attr` and `file_setattr`.
const NEWER_CALLS: [c_long; 5] = [452, 463, 466, 467, 469];
/// The last call that was looked at for this filter. Any later one is said not to exist, and so are those of x32.
const LAST_KNOWN: u32 = 469;
/// In an ioctl's number: it passes data to the kernel, as those that set a file's flags do. A read-only shell denies them all.
const IOCTL_WRITES: u32 = 1 << 30;
/// These change a file that was opened only for reading: `SETFLAGS`, `SETVERSION`, `FSSETXATTR` and `ENABLE_VERITY`.
const ATTRIBUTE_IOCTLS: [u32; 4] = [0x4008_6602, 0x4008_7602, 0x401c_5820, 0x4080_6685];

#[cfg(target_arch = "x86_64")]
const ARCHITECTURE: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
const ARCHITECTURE: u32 = 0xc000_00b7;
#[cfg(target_arch = "riscv64")]
const ARCHITECTURE: u32 = 0xc000_00f3;

/// Each call that opens a file, with the place of its flags.
const OPENS: &[(c_long, u32)] = &[
    (SYS_openat, 2),
    #[cfg(target_arch = "x86_64")]
    (SYS_open, 1),
];

/// They make, move or remove a name.
const NAME_CHANGES: &[c_long] =
    &[SYS_mkdirat, SYS_mknodat, SYS_symlinkat, SYS_linkat, SYS_renameat2, SYS_unlinkat];
/// Landlock sees none of them, but for `truncate` from Linux 6.2.
const ATTRIBUTE_CHANGES: &[c_long] = &[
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
];

#[cfg(target_arch = "x86_64")]
const OLDER_NAME_CHANGES: &[c_long] = &[
    SYS_creat,
    SYS_mkdir,
    SYS_mknod,
    SYS_symlink,
    SYS_link,
    SYS_rename,
    SYS_renameat,
    SYS_unlink,
    SYS_rmdir,
];
#[cfg(target_arch = "x86_64")]
const OLDER_ATTRIBUTE_CHANGES: &[c_long] =
    &[SYS_chmod, SYS_chown, SYS_lchown, SYS_utime, SYS_utimes, SYS_futimesat];
#[cfg(not(target_arch = "x86_64"))]
const OLDER_NAME_CHANGES: &[c_long] = &[
    #[cfg(target_arch = "aarch64")]
    RENAMEAT_ON_ARM,
];
#[cfg(not(target_arch = "x86_64"))]
const OLDER_ATTRIBUTE_CHANGES: &[c_long] = &[];
/// The `libc` crate does not name it for every target.
#[cfg(target_arch = "aarch64")]
pub const RENAMEAT_ON_ARM: c_long = 38;

/// They would give a file a second path that the broker does not know, or reach the kernel's store of keys.
const ALWAYS_DENIED: &[c_long] = &[
    SYS_mount,
    SYS_umount2,
    SYS_pivot_root,
    SYS_chroot,
    SYS_setns,
    SYS_open_tree,
    SYS_move_mount,
    SYS_fsopen,
    SYS_fspick,
    SYS_mount_setattr,
    SYS_open_by_handle_at,
    SYS_add_key,
    SYS_request_key,
    SYS_keyctl,
];
/// They change what other processes share.
const SHARED_STATE: &[c_long] =
    &[SYS_shmat, SYS_shmctl, SYS_msgsnd, SYS_msgrcv, SYS_msgctl, SYS_semctl, SYS_mq_unlink];

const ALLOW: u32 = SECCOMP_RET_ALLOW;
const BROKER: u32 = SECCOMP_RET_USER_NOTIF;
const DENY: u32 = SECCOMP_RET_ERRNO | EPERM as u32;
/// Programs then fall back to an older call.
const ABSENT: u32 = SECCOMP_RET_ERRNO | ENOSYS as u32;
const PRETEND: u32 = SECCOMP_RET_ERRNO;

/// It holds if the lower half of an argument has `value` in the bits of `mask`.
#[derive(Clone, Copy)]
struct Test {
    argument: u32,
    mask: u32,
    value: u32,
}

fn equals(argument: u32, value: i32) -> Test {
    masked(argument, -1, value)
}

fn masked(argument: u32, mask: i32, value: i32) -> Test {
    Test { argument, mask: mask as u32, value: value as u32 }
}

/// Rules in BPF. The first that matches decides.
struct Program(Vec<sock_filter>);

pub fn compile(confinement: &Confinement) -> Vec<sock_filter> {
    let mut program = Program::new();
    file_rules(&mut program, confinement);
    if !confinement.sandbox.has_network {
        socket_rules(&mut program, confinement);
    }
    if confinement.sandbox.has_broker {
        program.rule(SYS_connect, &[], BROKER);
        // The broker could not read the arguments of a process that is not dumpable.
        program.rule(SYS_prctl, &[equals(0, PR_SET_DUMPABLE), equals(1, 0)], PRETEND);
    }
    // The filter cannot see the arguments of `openat2` or of io_uring.
    program.calls(&[SYS_openat2, SYS_io_uring_setup], ABSENT);
    program.calls(&NEWER_CALLS, ABSENT);
    program.calls(ALWAYS_DENIED, DENY);
    program.rule(SYS_ioctl, &[equals(1, TIOCSTI as i32)], DENY);
    if confinement.sandbox.is_read_only() {
        program.calls(SHARED_STATE, DENY);
        program.rule(SYS_ioctl, &[masked(1, IOCTL_WRITES as i32, IOCTL_WRITES as i32)], DENY);
        program.rule(SYS_prlimit64, &[equals(0, 0)], ALLOW);
        program.rule(SYS_prlimit64, &[], DENY);
    } else {
        for request in ATTRIBUTE_IOCTLS {
            program.rule(SYS_ioctl, &[equals(1, request as i32)], DENY);
        }
    }
    program.finish()
}

/// A filter that hands nothing over, by which to try whether a listener can be had.
pub fn empty() -> Vec<sock_filter> {
    Program::new().finish()
}

fn file_rules(program: &mut Program, confinement: &Confinement) {
    let sandbox = &confinement.sandbox;
    if sandbox.has_broker {
        for &(call, flags) in OPENS {
            // Neither kind of descriptor gives a file's content, and whatever is opened through one is judged then.
            program.rule(call, &[masked(flags, O_PATH, O_PATH)], ALLOW);
            program.rule(call, &[masked(flags, O_DIRECTORY | O_CREAT, O_DIRECTORY)], ALLOW);
            program.rule(call, &[], BROKER);
        }
        for calls in [NAME_CHANGES, OLDER_NAME_CHANGES, ATTRIBUTE_CHANGES, OLDER_ATTRIBUTE_CHANGES] {
            program.calls(calls, BROKER);
        }
    } else if sandbox.means == Means::Landlock && !sandbox.has_mount_guards {
        program.calls(ATTRIBUTE_CHANGES, DENY);
        program.calls(OLDER_ATTRIBUTE_CHANGES, DENY);
        // Before Linux 6.2, Landlock lets a file be emptied by an open that is not for writing.
        for &(call, flags) in OPENS {
            for mode in [O_RDONLY, O_RDWR | O_WRONLY] {
                program.rule(call, &[masked(flags, O_RDWR | O_WRONLY | O_TRUNC, mode | O_TRUNC)], DENY);
            }
        }
    }
}

/// For a sandbox without a network. Programs list interfaces through netlink, so that stays.
fn socket_rules(program: &mut Program, confinement: &Confinement) {
    let has_broker = confinement.sandbox.has_broker;
    program.rule(SYS_socket, &[equals(0, AF_NETLINK)], ALLOW);
    for family in [AF_INET, AF_INET6] {
        let refusal = if has_broker { BROKER } else { DENY };
        program.rule(
            SYS_socket,
            &[equals(0, family)],
            if confinement.has_loopback { ALLOW } else { refusal },
        );
    }
    // A datagram socket can send to any socket file without connecting, even if it is one of a pair.
    for kind in [SOCK_STREAM, SOCK_SEQPACKET].map(|kind| masked(1, 0xf, kind)) {
        program.rule(SYS_socketpair, &[kind], ALLOW);
        if has_broker {
            program.rule(SYS_socket, &[equals(0, AF_UNIX), kind], ALLOW);
        }
    }
    program.calls(&[SYS_socket, SYS_socketpair], DENY);
}

/// Offsets in the kernel's `seccomp_data`.
const NUMBER_AT: u32 = 0;
const ARCHITECTURE_AT: u32 = 4;
const ARGUMENTS_AT: u32 = 16;

impl Program {
    fn new() -> Program {
        let mut program = Program(Vec::new());
        program.load(ARCHITECTURE_AT);
        program.push(BPF_JMP | BPF_JEQ | BPF_K, ARCHITECTURE, 1, 0);
        program.end_with(SECCOMP_RET_KILL_PROCESS);
        program.load(NUMBER_AT);
        program.push(BPF_JMP | BPF_JGT | BPF_K, LAST_KNOWN, 0, 1);
        program.end_with(ABSENT);
        program
    }

    fn calls(&mut self, calls: &[c_long], action: u32) {
        for &call in calls {
            self.rule(call, &[], action);
        }
    }

    /// Each rule finds the call's number in the accumulator, and leaves it there.
    fn rule(&mut self, call: c_long, tests: &[Test], action: u32) {
        const STEPS_OF_A_TEST: usize = 3;
        let steps = tests.len() * STEPS_OF_A_TEST + 1 + usize::from(!tests.is_empty());
        self.push(BPF_JMP | BPF_JEQ | BPF_K, call as u32, 0, steps as u8);
        for (index, test) in tests.iter().enumerate() {
            let later_tests = tests.len() - index - 1;
            self.load(ARGUMENTS_AT + 8 * test.argument);
            self.push(BPF_ALU | BPF_AND | BPF_K, test.mask, 0, 0);
            self.push(BPF_JMP | BPF_JEQ | BPF_K, test.value, 0, (later_tests * STEPS_OF_A_TEST + 1) as u8);
        }
        self.end_with(action);
        if !tests.is_empty() {
            self.load(NUMBER_AT);
        }
    }

    fn finish(mut self) -> Vec<sock_filter> {
        self.end_with(ALLOW);
        self.0
    }

    fn load(&mut self, offset: u32) {
        self.push(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0);
    }

    fn end_with(&mut self, action: u32) {
        self.push(BPF_RET | BPF_K, action, 0, 0);
    }

    fn push(&mut self, code: u32, operand: u32, skip_if_true: u8, skip_if_false: u8) {
        self.0.push(sock_filter { code: code as u16, jt: skip_if_true, jf: skip_if_false, k: operand });
    }
}
