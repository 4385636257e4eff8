//! Starts the helper so that the host program cannot notice it.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::fs::{File, Permissions};
use std::io::{self, Read, Seek, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::ptr::null_mut;
use std::{env, process};

use gantry_os::{BlockedSignals, Fenced, largest_file};

use crate::settings::Settings;

const PROGRAM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/gantry-llvm"));
/// Where the helper has its own file. It stays open, as a tool that follows `exec` reads it again.
const PROGRAM_FD: c_int = 3;
/// The status of a process whose program could not be run or loaded. It is no error's number here.
const NOT_RUN: c_int = 127;

/// Starts a helper, and returns its socket and the file that takes its standard error.
pub fn helper(library: &Path, settings: &Settings) -> io::Result<(UnixStream, File)> {
    if PROGRAM.len() as u64 > largest_file() {
        return Err(io::Error::other("it is larger than `ulimit -f` allows"));
    }
    let (ours, theirs) = UnixStream::pair()?;
    let (ours, theirs) = (above_stdio(ours.into())?, above_stdio(theirs.into())?);
    let log = memory_file(c"gantry-llvm-log")?;
    let client = process::id().to_string();
    let arguments = ["gantry-llvm".as_ref(), library.as_os_str(), client.as_ref()];
    let run = |program: &Path, open: Option<&File>| run(program, open, &arguments, &theirs, &log);
    from_memory(run).or_else(|_| from_disk(|program| run(program, None), settings))?;
    Ok((ours.into(), log))
}

/// What a tool has left in its standard input, and what it has printed.
pub struct Rewritten {
    pub contents: Vec<u8>,
    pub log: String,
}

/// Runs a tool whose standard input is a file of `contents`.
pub fn rewrite_with(tool: &Path, arguments: &[&OsStr], contents: &[u8]) -> io::Result<Rewritten> {
    if contents.len() as u64 > largest_file() {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let (mut file, log) = (memory_file(c"gantry-tool")?, memory_file(c"gantry-tool-log")?);
    file.write_all(contents).and_then(|()| file.rewind())?;
    run(tool, None, arguments, &file.try_clone()?.into(), &log)?;
    let read = |mut file: File| {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).map(|_| bytes)
    };
    Ok(Rewritten { contents: read(file)?, log: String::from_utf8_lossy(&read(log)?).into_owned() })
}

fn from_memory(run: impl Fn(&Path, Option<&File>) -> io::Result<()>) -> io::Result<()> {
    let mut program = memory_file(c"gantry-llvm")?;
    program.write_all(PROGRAM)?;
    run(format!("/proc/self/fd/{PROGRAM_FD}").as_ref(), Some(&program))
}

/// For systems that have no `/proc`, or that forbid running memory files.
fn from_disk(run: impl Fn(&Path) -> io::Result<()>, settings: &Settings) -> io::Result<()> {
    let cache = settings.cache.as_ref().and_then(|cache| cache.writable("code").ok());
    let mut file = tempfile::Builder::new()
        .prefix("gantry-llvm-")
        .permissions(Permissions::from_mode(0o700))
        .tempfile_in(cache.unwrap_or_else(env::temp_dir))?;
    file.write_all(PROGRAM)?;
    // A file that is open for writing cannot be run.
    run(&file.into_temp_path())
}

fn memory_file(name: &CStr) -> io::Result<File> {
    // SAFETY: the name is a C string.
    let fd = unsafe { libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC) };
    if fd < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, so nothing else owns it.
    above_stdio(unsafe { OwnedFd::from_raw_fd(fd) }).map(File::from)
}

/// Keeps a program that closed a standard stream from printing into our files.
fn above_stdio(fd: OwnedFd) -> io::Result<OwnedFd> {
    if fd.as_raw_fd() > 2 { Ok(fd) } else { fd.try_clone() }
}

/// The arguments of a `posix_spawn`.
struct Spawn<'a> {
    program: &'a CStr,
    actions: *const libc::posix_spawn_file_actions_t,
    attributes: *const libc::posix_spawnattr_t,
    arguments: &'a [*mut c_char],
    environment: &'a [*mut c_char],
}

fn run(
    program: &Path,
    open: Option<&File>,
    arguments: &[&OsStr],
    socket: &OwnedFd,
    log: &File,
) -> io::Result<()> {
    let c_string = |text: &OsStr| CString::new(text.as_bytes());
    let pointers = |strings: &[CString]| -> Vec<_> {
        strings.iter().map(|text| text.as_ptr().cast_mut()).chain([null_mut()]).collect()
    };
    let arguments = arguments.iter().copied().map(c_string).collect::<Result<Vec<_>, _>>()?;
    // The rest of the environment stays behind: LD_PRELOAD would load the host's tools.
    let search_path = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let environment = [CString::new([b"LD_LIBRARY_PATH=", search_path.as_bytes()].concat())?];
    let program = c_string(program.as_ref())?;
    let stack = Fenced::new(256 << 10)?;

    let (mut actions, mut attributes) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    let (actions, attributes) = (actions.as_mut_ptr(), attributes.as_mut_ptr());
    let spawn = Spawn {
        program: &program,
        actions,
        attributes,
        arguments: &pointers(&arguments),
        environment: &pointers(&environment),
    };
    // SAFETY: both objects are initialised before use and destroyed after it. The stack is unused.
    let error = unsafe {
        libc::posix_spawn_file_actions_init(actions);
        libc::posix_spawn_file_actions_adddup2(actions, socket.as_raw_fd(), 0);
        libc::posix_spawn_file_actions_adddup2(actions, log.as_raw_fd(), 1);
        libc::posix_spawn_file_actions_adddup2(actions, log.as_raw_fd(), 2);
        if let Some(open) = open {
            libc::posix_spawn_file_actions_adddup2(actions, open.as_raw_fd(), PROGRAM_FD);
        }
        libc::posix_spawnattr_init(attributes);
        // Its own process group keeps the terminal's signals away from it.
        let flags = libc::POSIX_SPAWN_SETPGROUP | libc::POSIX_SPAWN_SETSIGMASK;
        libc::posix_spawnattr_setflags(attributes, flags as _);
        let error = spawn.unnoticed(&stack);
        libc::posix_spawnattr_destroy(attributes);
        libc::posix_spawn_file_actions_destroy(actions);
        error
    };
    match error {
        0 => Ok(()),
        NOT_RUN => Err(io::Error::other("the system could not load it")),
        error => Err(io::Error::from_raw_os_error(error)),
    }
}

unsafe extern "C" {
    /// glibc's other name for `clone`. Sanitizers take over that one, and treat it as a `fork`
    /// although the child shares their state.
    fn __clone(
        body: extern "C" fn(*mut c_void) -> c_int,
        stack: *mut c_void,
        flags: c_int,
        argument: *mut c_void,
        ...
    ) -> c_int;
}

impl Spawn<'_> {
    /// Starts the helper, and waits until it has left its work to an orphan. Returns 0 or an error.
    ///
    /// # Safety
    /// The arguments are valid for `posix_spawn`.
    unsafe fn directly(&self) -> c_int {
        let Self { program, actions, attributes, arguments, environment } = *self;
        let (program, arguments, environment) =
            (program.as_ptr(), arguments.as_ptr(), environment.as_ptr());
        let mut child = 0;
        // SAFETY: the caller's contract.
        match unsafe {
            libc::posix_spawn(&mut child, program, actions, attributes, arguments, environment)
        } {
            0 => exit_status(child),
            error => error,
        }
    }

    /// The same through a short-lived child that has no exit signal, which `wait` and `SIGCHLD`
    /// ignore. The helper cannot be such a child itself, because `exec` restores the exit signal.
    ///
    /// # Safety
    /// As for [`directly`](Self::directly).
    unsafe fn unnoticed(&self, stack: &Fenced) -> c_int {
        extern "C" fn go_between(spawn: *mut c_void) -> c_int {
            // SAFETY: this has the memory of a thread that is suspended until it returns.
            unsafe { (*spawn.cast::<Spawn<'_>>()).directly() }
        }

        let _blocked = BlockedSignals::new();
        let (top, spawn) = (stack.range().end as *mut c_void, std::ptr::from_ref(self).cast_mut());
        let flags = libc::CLONE_VM | libc::CLONE_VFORK;
        // SAFETY: the child runs on its own stack, and is gone before `clone` returns.
        let clone = || unsafe { __clone(go_between, top, flags, spawn.cast()) };
        // Emulators refuse such a child, and valgrind would report on its end as on the program's.
        match (!is_under_valgrind()).then(clone) {
            // SAFETY: the caller's contract.
            None | Some(-1) => unsafe { self.directly() },
            Some(child) => exit_status(child),
        }
    }
}

/// Waits for a child. If the host took it first or it was killed, the socket tells how it fared.
fn exit_status(child: libc::pid_t) -> c_int {
    let mut status = 0;
    // SAFETY: `status` is writable.
    while unsafe { libc::waitpid(child, &mut status, libc::__WALL) } < 0
        && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
    {}
    libc::WEXITSTATUS(status)
}

/// Each of its tools preloads a library of its own.
fn is_under_valgrind() -> bool {
    env::var_os("LD_PRELOAD").is_some_and(|it| it.to_string_lossy().contains("vgpreload_core"))
}
