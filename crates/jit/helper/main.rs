//! Runs LLVM for gantry in a process of its own, so that LLVM cannot harm the user's program.
//!
//! Usage: `gantry-llvm LIBLLVM CLIENT_PID`, with a socket as standard input. It leaves the work to
//! an orphan and exits, so that its client has no child to wait for. It uses only `std`, and loads
//! LLVM's C API at run time.

mod wire;

use std::ffi::{CStr, CString, c_char, c_int, c_long, c_void};
use std::io::Write;
use std::os::fd::FromRawFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::net::UnixStream;
use std::ptr::null_mut;
use std::{env, fs, slice, thread};

/// Any of LLVM's opaque handles.
type Ref = *mut c_void;
type Text = *const c_char;

#[repr(C)]
struct PollFd {
    fd: c_int,
    events: i16,
    returned: i16,
}

unsafe extern "C" {
    fn dlopen(path: Text, flags: c_int) -> Ref;
    fn dlsym(library: Ref, name: Text) -> Ref;
    fn dlerror() -> Text;
    fn fork() -> c_int;
    fn close(fd: c_int) -> c_int;
    fn poll(fds: *mut PollFd, count: usize, timeout: c_int) -> c_int;
    fn syscall(number: c_long, ...) -> c_long;
    fn prctl(option: c_int, ...) -> c_int;
    fn setitimer(which: c_int, new: *const [c_long; 4], old: *mut c_void) -> c_int;
    safe fn _exit(status: c_int) -> !;
}

macro_rules! api {
    ($($name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case)]
        struct Llvm {
            $($name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
        }

        impl Llvm {
            /// # Safety
            /// `library` is an open libLLVM.
            unsafe fn bind(library: Ref) -> Result<Self, String> {
                // SAFETY: the types are those of LLVM's stable C API.
                Ok(Self { $($name: unsafe { function(library, stringify!($name))? },)* })
            }
        }
    };
}

api! {
    LLVMGetVersion(*mut u32, *mut u32, *mut u32);
    LLVMParseCommandLineOptions(c_int, *const Text, Text);
    LLVMContextCreate() -> Ref;
    LLVMContextDispose(Ref);
    LLVMCreateMemoryBufferWithMemoryRangeCopy(*const u8, usize, Text) -> Ref;
    LLVMGetBufferStart(Ref) -> *const u8;
    LLVMGetBufferSize(Ref) -> usize;
    LLVMDisposeMemoryBuffer(Ref);
    LLVMParseIRInContext(Ref, Ref, *mut Ref, *mut Text) -> c_int;
    LLVMVerifyModule(Ref, c_int, *mut Text) -> c_int;
    LLVMDisposeMessage(Text);
    LLVMGetTarget(Ref) -> Text;
    LLVMSetTarget(Ref, Text);
    LLVMGetFirstFunction(Ref) -> Ref;
    LLVMGetNextFunction(Ref) -> Ref;
    LLVMGetStringAttributeAtIndex(Ref, u32, *const u8, u32) -> Ref;
    LLVMGetStringAttributeValue(Ref, *mut u32) -> *const u8;
    LLVMGetHostCPUName() -> Text;
    LLVMGetHostCPUFeatures() -> Text;
    LLVMGetTargetFromTriple(Text, *mut Ref, *mut Text) -> c_int;
    LLVMCreateTargetMachine(Ref, Text, Text, Text, c_int, c_int, c_int) -> Ref;
    LLVMDisposeTargetMachine(Ref);
    LLVMCreateTargetDataLayout(Ref) -> Ref;
    LLVMSetModuleDataLayout(Ref, Ref);
    LLVMDisposeTargetData(Ref);
    LLVMCreatePassBuilderOptions() -> Ref;
    LLVMDisposePassBuilderOptions(Ref);
    LLVMRunPasses(Ref, Text, Ref, Ref) -> Ref;
    LLVMGetErrorMessage(Ref) -> Text;
    LLVMDisposeErrorMessage(Text);
    LLVMTargetMachineEmitToMemoryBuffer(Ref, Ref, c_int, *mut Text, *mut Ref) -> c_int;
}

/// # Safety
/// `library` is open, and `F` is the function's pointer type.
unsafe fn function<F>(library: Ref, name: &str) -> Result<F, String> {
    // SAFETY: as the caller promises.
    unsafe {
        let address = dlsym(library, c_string(name).as_ptr());
        if address.is_null() {
            return Err(format!("it has no function {name}"));
        }
        Ok(std::mem::transmute_copy(&address))
    }
}

fn c_string(bytes: impl Into<Vec<u8>>) -> CString {
    CString::new(bytes).unwrap_or_default()
}

/// # Safety
/// `text` is a C string.
unsafe fn string(text: Text) -> String {
    // SAFETY: as the caller promises.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().trim_end().to_owned()
}

/// Runs a closure when it goes out of scope.
struct Defer<F: FnMut()>(F);

impl<F: FnMut()> Drop for Defer<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

/// Has this process killed once it has computed for so many more seconds, or never for 0.
fn limit_time(seconds: usize) {
    const ITIMER_VIRTUAL: c_int = 1;
    // SAFETY: the array has the layout of an `itimerval`.
    unsafe { setitimer(ITIMER_VIRTUAL, &[0, 0, seconds as c_long, 0], null_mut()) };
}

impl Llvm {
    fn load(path: &CStr) -> Result<Self, String> {
        const RTLD_LAZY: c_int = 1;
        // SAFETY: the path names a libLLVM, and each function is called as its header declares.
        unsafe {
            let library = dlopen(path.as_ptr(), RTLD_LAZY);
            if library.is_null() {
                return Err(string(dlerror()));
            }
            let llvm = Self::bind(library)?;
            let (mut major, mut minor, mut patch) = (0, 0, 0);
            (llvm.LLVMGetVersion)(&mut major, &mut minor, &mut patch);
            if major < wire::OLDEST_LLVM {
                return Err(format!("it is LLVM {major}.{minor}, which is too old"));
            }
            for target in ["X86", "AArch64", "NVPTX"] {
                for part in ["TargetInfo", "Target", "TargetMC", "AsmPrinter", "AsmParser"] {
                    let name = format!("LLVMInitialize{target}{part}");
                    // A target that is left out is reported when a request needs it.
                    if let Ok(initialize) = function::<unsafe extern "C" fn()>(library, &name) {
                        initialize();
                    }
                }
            }
            // A gang's vectors are split into registers in turn, which interleaves independent
            // chains. LLVM's scheduler would put them one after another to save registers.
            // The other two passes take up to a quarter of the time, and gain nothing on this code.
            let options = [
                c"gantry-llvm",
                c"-enable-misched=false",
                c"-post-RA-scheduler=false",
                c"-disable-lsr",
            ];
            let (count, options) = (options.len() as c_int, options.map(CStr::as_ptr));
            (llvm.LLVMParseCommandLineOptions)(count, options.as_ptr(), c"".as_ptr());
            Ok(llvm)
        }
    }

    /// Runs a call that reports failure by a status and a message.
    fn check(&self, call: impl FnOnce(*mut Text) -> c_int) -> Result<(), String> {
        let mut message: Text = std::ptr::null();
        let failed = call(&mut message) != 0;
        let mut reason = String::new();
        if !message.is_null() {
            // SAFETY: LLVM allocated the message for us to free.
            unsafe {
                reason = string(message);
                (self.LLVMDisposeMessage)(message);
            }
        }
        if failed { Err(reason) } else { Ok(()) }
    }

    /// The value of an attribute on the first function that has it.
    ///
    /// # Safety
    /// `module` is live.
    unsafe fn attribute(&self, module: Ref, key: &str) -> Vec<u8> {
        const WHOLE_FUNCTION: u32 = u32::MAX;
        // SAFETY: every handle comes from the live module.
        unsafe {
            let mut function = (self.LLVMGetFirstFunction)(module);
            while !function.is_null() {
                let get = self.LLVMGetStringAttributeAtIndex;
                let found = get(function, WHOLE_FUNCTION, key.as_ptr(), key.len() as u32);
                if !found.is_null() {
                    let mut length = 0;
                    let value = (self.LLVMGetStringAttributeValue)(found, &mut length);
                    if length > 0 {
                        return slice::from_raw_parts(value, length as usize).to_vec();
                    }
                }
                function = (self.LLVMGetNextFunction)(function);
            }
        }
        Vec::new()
    }

    fn compile(&self, request: [Vec<u8>; 6], host: &[CString; 3]) -> Result<Vec<u8>, String> {
        const RETURN_STATUS: c_int = 2;
        const POSITION_INDEPENDENT: c_int = 2;
        const DEFAULT_CODE_MODEL: c_int = 0;
        let [task, input, passes, triple, cpu, features] = request;
        let level = if task == wire::PLAIN_OBJECT { 0 } else { 2 };
        // SAFETY: each function is called as its header declares, and each handle is freed once,
        // after its last use. The parser takes the buffer, and the context owns the module.
        unsafe {
            let context = (self.LLVMContextCreate)();
            let _context = Defer(|| (self.LLVMContextDispose)(context));
            let copy = self.LLVMCreateMemoryBufferWithMemoryRangeCopy;
            let buffer = copy(input.as_ptr(), input.len(), c"input".as_ptr());
            let mut module = null_mut();
            self.check(|why| (self.LLVMParseIRInContext)(context, buffer, &mut module, why))?;
            self.check(|why| (self.LLVMVerifyModule)(module, RETURN_STATUS, why))?;

            let [triple, cpu, features] = if task == wire::PTX {
                let triple = string((self.LLVMGetTarget)(module));
                if !triple.starts_with("nvptx64") {
                    return Err(format!("the bitcode is for `{triple}`, not for nvptx64"));
                }
                let [cpu, features] =
                    ["target-cpu", "target-features"].map(|key| self.attribute(module, key));
                [triple.into_bytes(), cpu, features].map(c_string)
            } else if triple.is_empty() {
                let mut host = host.clone();
                if !features.is_empty() {
                    host[2] = c_string([host[2].as_bytes(), b",", &features].concat());
                }
                host
            } else {
                [triple, cpu, features].map(c_string)
            };
            let mut target = null_mut();
            self.check(|why| (self.LLVMGetTargetFromTriple)(triple.as_ptr(), &mut target, why))?;
            let machine = (self.LLVMCreateTargetMachine)(
                target,
                triple.as_ptr(),
                cpu.as_ptr(),
                features.as_ptr(),
                level,
                POSITION_INDEPENDENT,
                DEFAULT_CODE_MODEL,
            );
            let _machine = Defer(|| (self.LLVMDisposeTargetMachine)(machine));
            (self.LLVMSetTarget)(module, triple.as_ptr());
            let layout = (self.LLVMCreateTargetDataLayout)(machine);
            (self.LLVMSetModuleDataLayout)(module, layout);
            (self.LLVMDisposeTargetData)(layout);

            if !passes.is_empty() {
                // Passes can undo each other for ever. This is about 100 times what they need.
                limit_time(if task == wire::PTX { 0 } else { 2 + input.len() / 50_000 });
                let _limit = Defer(|| limit_time(0));
                let options = (self.LLVMCreatePassBuilderOptions)();
                let error =
                    (self.LLVMRunPasses)(module, c_string(passes).as_ptr(), machine, options);
                (self.LLVMDisposePassBuilderOptions)(options);
                if !error.is_null() {
                    let message = (self.LLVMGetErrorMessage)(error);
                    let _message = Defer(|| (self.LLVMDisposeErrorMessage)(message));
                    return Err(string(message));
                }
            }

            let file_type = match &task[..] {
                wire::ASSEMBLY | wire::PTX => 0,
                wire::OBJECT | wire::PLAIN_OBJECT => 1,
                _ => return Err("unknown request".into()),
            };
            let mut output = null_mut();
            let emit = self.LLVMTargetMachineEmitToMemoryBuffer;
            self.check(|why| emit(machine, module, file_type, why, &mut output))?;
            let _output = Defer(|| (self.LLVMDisposeMemoryBuffer)(output));
            let size = (self.LLVMGetBufferSize)(output);
            Ok(slice::from_raw_parts((self.LLVMGetBufferStart)(output), size).to_vec())
        }
    }
}

fn reply(mut socket: &UnixStream, result: Result<&[u8], &String>) {
    let fields = match result {
        Ok(output) => [wire::DONE, output],
        Err(reason) => [wire::FAILED, reason.as_bytes()],
    };
    if socket.write_all(&wire::encode(&fields)).is_err() {
        _exit(0);
    }
}

fn serve(library: &CStr) -> ! {
    // SAFETY: standard input is the client's socket, and nothing else here uses it.
    let socket = unsafe { UnixStream::from_raw_fd(0) };
    let llvm = Llvm::load(library);
    reply(&socket, llvm.as_ref().map(|_| &[][..]));
    let Ok(llvm) = llvm else { _exit(1) };
    let triple = format!("{}-unknown-linux-gnu", env::consts::ARCH);
    // SAFETY: both functions return a C string.
    let host = unsafe {
        [triple, string((llvm.LLVMGetHostCPUName)()), string((llvm.LLVMGetHostCPUFeatures)())]
    };
    let host = host.map(c_string);
    while let Ok(request) = wire::receive(&socket) {
        reply(&socket, llvm.compile(request, &host).as_deref());
    }
    _exit(0)
}

/// Closes what the client left open, so that readers of its pipes see their end.
fn close_inherited_files() {
    let Ok(entries) = fs::read_dir("/proc/self/fd") else { return };
    let open: Vec<c_int> =
        entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect();
    for fd in open.into_iter().filter(|&fd| fd > 2) {
        // SAFETY: nothing in this program owns a descriptor yet.
        unsafe { close(fd) };
    }
}

/// Returns when the client hangs up or exits. A forked copy of it may still hold the socket.
fn wait_for_end_of(client: c_long) {
    const PIDFD_OPEN: c_long = 434;
    const POLLIN: i16 = 1;
    const POLLRDHUP: i16 = 0x2000;
    // SAFETY: plain system calls. `poll` skips the -1 of a kernel that has no pidfd.
    unsafe {
        let process = syscall(PIDFD_OPEN, client, 0 as c_long) as c_int;
        let mut fds = [(0, POLLRDHUP), (process, POLLIN)].map(|(fd, events)| PollFd {
            fd,
            events,
            returned: 0,
        });
        while poll(fds.as_mut_ptr(), fds.len(), -1) <= 0 {}
    }
}

fn main() {
    const PR_SET_NAME: c_int = 15;
    const STACK_BYTES: usize = 128 << 20;
    let mut arguments = env::args_os().skip(1);
    let library = c_string(arguments.next().unwrap_or_default().into_vec());
    let client = arguments.next().and_then(|pid| pid.to_str()?.parse().ok()).unwrap_or(0);
    // SAFETY: the name is a C string.
    unsafe { prctl(PR_SET_NAME, c"gantry-llvm".as_ptr()) };
    close_inherited_files();
    // SAFETY: there is only one thread so far.
    match unsafe { fork() } {
        0 => {}
        -1 => _exit(std::io::Error::last_os_error().raw_os_error().unwrap_or(1)),
        _ => _exit(0),
    }
    if let Err(error) =
        thread::Builder::new().stack_size(STACK_BYTES).spawn(move || serve(&library))
    {
        eprintln!("cannot start a thread: {error}");
        _exit(1);
    }
    wait_for_end_of(client);
    _exit(0);
}
