//! Commands that users run beside a task's own. The sandbox's first process starts them just as it
//! started that one, so they have its namespaces, cgroups, user and limits, and end with it.
//!
//! An agent connects and sends an [`Exec`] as one line. It gets one byte with the far ends of the
//! command's terminal or three pipes, and later a line with the [`Signal`] of the command's end.

use std::ffi::CString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::libc;
use nix::pty::{Winsize, openpty};
use nix::sys::signal::{self as unix, SigHandler, killpg};
use nix::unistd::{Pid, chdir, setfsgid, setfsuid};
use slotwise_api::{Exec, Signal, TerminalSize};

use super::init::Init;
use crate::runtime::descriptors;
use crate::runtime::session::{HANG_UP_GRACE, Session};

const MOST_VISITORS: usize = 64;
/// An agent that is frozen must not hold up the task's end for longer.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);

struct Visitor {
    /// Also of its process group and its session.
    pid: Pid,
    /// `None` once it has been hung up on.
    agent: Option<UnixStream>,
    kill_at: Option<Instant>,
}

pub struct Visitors<'a> {
    init: &'a Init<'a>,
    present: Vec<Visitor>,
}

impl<'a> Visitors<'a> {
    pub fn of(init: &'a Init<'a>) -> Self {
        Self { init, present: Vec::new() }
    }

    /// [`Self::attend`] is due when one of these can be read.
    pub fn sources(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        let agents = self.present.iter().filter_map(|visitor| visitor.agent.as_ref());
        agents.map(AsFd::as_fd).chain([self.init.entry.as_fd()])
    }

    /// Whether [`Self::attend`] is also due as time passes.
    pub fn is_waiting(&self) -> bool {
        self.present.iter().any(|visitor| visitor.kill_at.is_some())
    }

    pub fn attend(&mut self, task_is_ending: bool) {
        while let Ok((agent, _)) = self.init.entry.accept() {
            if !task_is_ending && let Err(error) = self.admit(&agent) {
                let _ = (&agent).write_all(&[0]);
                tell(&agent, &Signal::failed(format!("cannot enter the task: {error}")));
            }
        }
        for visitor in &mut self.present {
            let is_there = |mut agent: &UnixStream| {
                agent.read(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
            };
            if let Some(agent) = visitor.agent.take_if(|agent| task_is_ending || !is_there(agent)) {
                tell(&agent, &Signal::failed(Session::TASK_ENDED));
                let _ = killpg(visitor.pid, unix::SIGHUP);
                visitor.kill_at = Some(Instant::now() + HANG_UP_GRACE);
            } else if visitor.kill_at.take_if(|moment| *moment <= Instant::now()).is_some() {
                let _ = killpg(visitor.pid, unix::SIGKILL);
            }
        }
    }

    pub fn ended(&mut self, pid: Pid, code: u32) {
        let ended = self.present.extract_if(.., |visitor| visitor.pid == pid);
        ended
            .filter_map(|visitor| visitor.agent)
            .for_each(|agent| tell(&agent, &Signal::Exited { code }));
    }

    fn admit(&mut self, agent: &UnixStream) -> io::Result<()> {
        agent.set_read_timeout(Some(REQUEST_TIMEOUT))?;
        let mut line = String::new();
        BufReader::new(agent).read_line(&mut line)?;
        let exec: Exec = serde_json::from_str(&line)?;
        if self.present.len() >= MOST_VISITORS {
            return Err(io::Error::other(format!("it has {MOST_VISITORS} shells already")));
        }
        let (near, far) = self.as_task_user(|| streams(&exec))?;
        let mut command = self.command(&exec, &near)?;
        let kept = agent.try_clone()?;
        agent.set_nonblocking(true)?;
        descriptors::send(agent, &far)?;
        match command.spawn() {
            Ok(child) => {
                let pid = Pid::from_raw(child.id().cast_signed());
                self.present.push(Visitor { pid, agent: Some(kept), kill_at: None });
            }
            // As a shell would.
            Err(error) => {
                let program = exec.command.first().map_or("", String::as_str);
                let found = self.init.finds(program);
                let cause = if found { error.to_string() } else { "command not found".to_owned() };
                let [.., errors] = near;
                // Little enough for a new pipe or terminal to take without a reader.
                let _ = writeln!(File::from(errors), "{program:.200}: {cause}");
                tell(agent, &Signal::Exited { code: if found { 126 } else { 127 } });
            }
        }
        Ok(())
    }

    /// What `make` creates is the task's, which can then open it again as `/dev/stdout` or by name.
    fn as_task_user<T>(&self, make: impl FnOnce() -> T) -> T {
        let Some(account) = &self.init.sandbox.account else { return make() };
        let (gid, uid) = (setfsgid(account.gid.into()), setfsuid(account.uid.into()));
        let made = make();
        setfsuid(uid);
        setfsgid(gid);
        made
    }

    #[expect(unsafe_code, reason = "these steps must come between fork and exec")]
    fn command(&self, exec: &Exec, [input, output, errors]: &[OwnedFd; 3]) -> io::Result<Command> {
        let mut command = Command::new(exec.command.first().map_or("", String::as_str));
        command.args(exec.command.iter().skip(1)).env_clear().envs(&self.init.sandbox.environment);
        command.stdin(input.try_clone()?).stdout(output.try_clone()?).stderr(errors.try_clone()?);
        command.envs(exec.terminal.iter().map(|terminal| ("TERM", &terminal.name)));
        let workdir = CString::new(self.init.sandbox.workdir.as_os_str().as_bytes())?;
        let (confinement, has_terminal) = (self.init.confinement()?, exec.terminal.is_some());
        let settle = move || {
            confinement.enter()?;
            // Only now, with the task's rights: it may have made that path a link to anywhere.
            chdir(workdir.as_c_str()).or_else(|_| chdir("/"))?;
            // An agent that was started by nohup, or in the background, ignores these.
            for signal in [unix::SIGHUP, unix::SIGINT, unix::SIGQUIT] {
                // SAFETY: it installs no handler.
                unsafe { unix::signal(signal, SigHandler::SigDfl) }?;
            }
            if has_terminal {
                // SAFETY: it takes only numbers.
                Errno::result(unsafe { libc::ioctl(libc::STDIN_FILENO, libc::TIOCSCTTY, 0) })?;
            }
            Ok(())
        };
        // SAFETY: it takes no lock and does not allocate.
        unsafe { command.pre_exec(settle) };
        Ok(command)
    }
}

/// The command's standard input, output and error, and their other ends.
fn streams(exec: &Exec) -> io::Result<([OwnedFd; 3], Vec<OwnedFd>)> {
    let Some(terminal) = &exec.terminal else {
        let (input, output, errors) = (io::pipe()?, io::pipe()?, io::pipe()?);
        let far = vec![input.1.into(), output.0.into(), errors.0.into()];
        return Ok(([input.0.into(), output.1.into(), errors.1.into()], far));
    };
    let pair = openpty(&window(terminal.size), None)?;
    for end in [&pair.master, &pair.slave] {
        fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
    }
    Ok(([pair.slave.try_clone()?, pair.slave.try_clone()?, pair.slave], vec![pair.master]))
}

pub const fn window(size: TerminalSize) -> Winsize {
    Winsize { ws_row: size.rows, ws_col: size.columns, ws_xpixel: 0, ws_ypixel: 0 }
}

/// An agent that has gone needs no telling.
fn tell(mut agent: &UnixStream, signal: &Signal) {
    let _ = agent.write_all((signal.to_json() + "\n").as_bytes());
}
