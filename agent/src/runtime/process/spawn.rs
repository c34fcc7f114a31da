//! Starts a program without copying this process, which takes as long as loading a small program
//! does. The standard library must copy it wherever steps come between the fork and the exec.

use std::collections::BTreeMap;
use std::ffi::{CString, c_char, c_int, c_void};
use std::io;
use std::os::fd::BorrowedFd;
use std::sync::atomic::AtomicI32;

use nix::errno::Errno;
use nix::libc;
use nix::sched::CloneFlags;
use nix::sys::signal::{SigHandler, Signal, signal};
use nix::sys::wait::waitpid;
use nix::unistd::{Pid, dup2_stderr, dup2_stdin, dup2_stdout};

/// For the steps and the search of `PATH`. To run a script, `execvp` adds a copy of the arguments.
const STACK: usize = 64 << 10;

#[expect(unsafe_code, reason = "`execvp` takes both the environment and its `PATH` from here")]
unsafe extern "C" {
    static mut environ: *const *const c_char;
}

/// `prepare` runs in the new process, which has this one's memory until the program replaces it.
/// So no other thread may read the environment, and `prepare` must not allocate: it may be killed at any
/// point.
#[expect(unsafe_code, reason = "only clone starts a process that shares this one's memory")]
pub fn spawn(
    words: &[String],
    environment: &BTreeMap<String, String>,
    [input, output]: [BorrowedFd; 2],
    prepare: impl Fn() -> nix::Result<()>,
) -> io::Result<Pid> {
    let words = in_c(words.iter().cloned())?;
    let variables = in_c(environment.iter().map(|(name, value)| format!("{name}={value}")))?;
    let program = words.first().ok_or(Errno::ENOENT)?;
    let (arguments, variables) = (pointers(&words), pointers(&variables));
    let execute = || {
        dup2_stdin(input).and(dup2_stdout(output)).and(dup2_stderr(output))?;
        // SAFETY: it installs no handler. Rust ignores this signal, and programs expect to get it.
        unsafe { signal(Signal::SIGPIPE, SigHandler::SigDfl) }?;
        prepare()?;
        // SAFETY: both lists end in a null and outlive the call, and nothing else reads the environment.
        Errno::result(unsafe {
            environ = variables.as_ptr();
            libc::execvp(program.as_ptr(), arguments.as_ptr())
        })
    };
    let (mut failure, stack) = (None, STACK + size_of_val(&*arguments));
    let child = || {
        failure = execute().err();
        false
    };
    // SAFETY: this process waits until the child has let go of its memory, and has its own environment
    // back before it reads it.
    let pid = unsafe {
        let own = environ;
        let pid = start_process(CloneFlags::empty(), stack, &AtomicI32::new(0), child);
        environ = own;
        pid
    }?;
    match failure {
        Some(error) => waitpid(pid, None).and(Err(error)).map_err(io::Error::from),
        None => Ok(pid),
    }
}

/// Runs `child` in a new process that has this one's memory, and waits until it has let go of that. It
/// ends well if `child` gives `true`. Its id is put in `id` before it starts. nix's `clone` takes only a
/// stack that has been written to, and every page that is costs a fault.
///
/// # Safety
///
/// `child` must need no more than `stack` bytes, and be sound in a process whose open files are copies.
#[expect(unsafe_code, reason = "the standard library has no clone")]
pub unsafe fn start_process<F: FnMut() -> bool>(
    namespaces: CloneFlags,
    stack: usize,
    id: &AtomicI32,
    mut child: F,
) -> nix::Result<Pid> {
    extern "C" fn begin<F: FnMut() -> bool>(child: *mut c_void) -> c_int {
        // SAFETY: it is the pointer from below, in the same memory.
        c_int::from(!unsafe { (*child.cast::<F>())() })
    }
    // In units that have the alignment of a stack.
    let mut stack = Box::<[u128]>::new_uninit_slice(stack.div_ceil(size_of::<u128>()));
    let (top, child) = (stack.as_mut_ptr_range().end.cast(), (&raw mut child).cast());
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::CLONE_PARENT_SETTID | libc::SIGCHLD;
    // SAFETY: the caller answers for the stack's size, and all that is passed outlives its use.
    Errno::result(unsafe {
        libc::clone(begin::<F>, top, flags | namespaces.bits(), child, id.as_ptr())
    })
    .map(Pid::from_raw)
}

fn in_c(texts: impl Iterator<Item = String>) -> io::Result<Vec<CString>> {
    Ok(texts.map(CString::new).collect::<Result<_, _>>()?)
}

fn pointers(texts: &[CString]) -> Vec<*const c_char> {
    texts.iter().map(|text| text.as_ptr()).chain([std::ptr::null()]).collect()
}
