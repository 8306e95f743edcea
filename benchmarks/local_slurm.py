"""A one-node Slurm with accounting, in a folder of its own and on loopback. The controller's clock can be set back."""

import ipaddress
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

PACKAGES = "slurmctld slurmd slurmdbd slurm-client munge mariadb-server libfaketime"
PROCESSORS, GPUS = 64, 16  # as declared; no job computes anything
USERS = ("daemon", "bin", "sys", "games", "man")  # Debian always has them
PATIENCE = 120  # seconds
TEMPLATES = Path(__file__).with_name("slurm")


class LocalSlurm:
    def __init__(self, folder: Path) -> None:
        self.folder, self.daemons = folder, dict[str, subprocess.Popen[bytes]]()
        self.environment = {
            "PATH": "/usr/sbin:/usr/bin",
            "SLURM_CONF": str(folder / "slurm.conf"),
            "SLURM_TIME_FORMAT": "%s",
            "MYSQL_UNIX_PORT": str(folder / "mariadb.socket"),
        }
        self.values = {"folder": folder, "host": socket.gethostname().partition(".")[0]}
        self.values |= {"processors": PROCESSORS, "gpus": GPUS, "last_gpu": GPUS - 1}
        self.values |= {f"{daemon}_port": _free_port() for daemon in ("slurmctld", "slurmd", "slurmdbd")}

    def run(self, command: str, user: str = "root") -> str:
        done = subprocess.run(
            command, shell=True, env=self.environment, cwd=self.folder, user=user, capture_output=True, text=True
        )
        if done.returncode:
            raise RuntimeError(f"{command}: {done.stdout}{done.stderr}")
        return done.stdout

    def submit(self, options: str, user: str = USERS[0]) -> int:
        return int(self.run(f"sbatch --parsable --output=/dev/null {options} --wrap='sleep 1000'", user))

    def set_clock(self, seconds_ago: float) -> None:
        (self.folder / "clock.new").write_text(f"-{round(seconds_ago)}\n")
        (self.folder / "clock.new").replace(self.folder / "clock")

    def configure(self, lines: str) -> None:
        """Add these lines to the cluster's own, and restart."""
        self._stop("slurmctld")
        self._write("slurm.conf", lines)
        self.restart()

    def restart(self) -> None:
        """Slurm works out usage and priorities as it starts, which spares waiting a minute for that."""
        self._stop("slurmctld")
        clock = {"FAKETIME_TIMESTAMP_FILE": str(self.folder / "clock"), "FAKETIME_NO_CACHE": "1"}
        self._start("slurmctld", "-D", LD_PRELOAD=str(_faketime()), **clock)
        self.wait_for(lambda: self.run("squeue") != "")
        time.sleep(2)

    def wait_until_all_age(self) -> None:
        self.wait_for(lambda: "N/A" not in self.run("squeue --noheader --Format=AccrueTime"))

    def forget_jobs(self) -> None:
        self._stop("slurmctld")
        for name in ("job_state", "job_state.old"):
            (self.folder / "state" / name).unlink(missing_ok=True)

    def wait_for(self, condition: Callable[[], object]) -> None:
        deadline, fault = time.monotonic() + PATIENCE, None
        while time.monotonic() < deadline and all(daemon.poll() is None for daemon in self.daemons.values()):
            try:
                if condition():
                    return
            except RuntimeError as error:
                fault = error
            time.sleep(0.2)
        logs = [f"{name}: {(self.folder / f'{name}.log').read_text()[-1500:]}" for name in self.daemons]
        raise RuntimeError("\n".join([f"Slurm did not get there. {fault}", *logs]))

    def start(self) -> None:
        folder = self.folder
        folder.chmod(0o755)
        for name in ("state", "spool"):
            (folder / name).mkdir()
        for index in range(GPUS):
            (folder / f"gpu{index}").symlink_to("/dev/null")
        for name in ("slurm.conf", "slurmdbd.conf", "gres.conf"):
            self._write(name)
        (folder / "slurmdbd.conf").chmod(0o600)
        self.set_clock(0)

        self.run("mungekey --create --keyfile=munge.key")
        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
        self._start("munged", "--foreground", f"--socket={folder}/munge.socket", *files)
        database = ["--no-defaults", f"--datadir={folder}/database", "--user=root"]
        self.run(f"mariadb-install-db {' '.join(database)} --skip-test-db")
        self._start("mariadbd", *database, "--skip-networking", f"--socket={folder}/mariadb.socket")
        self.wait_for((folder / "mariadb.socket").exists)
        self._start("slurmdbd", "-D")
        self.wait_for(lambda: self.run("sacctmgr --immediate add cluster allot"))
        # Under an account of their own, the classic formula would mix its usage into each user's.
        self.run(f"sacctmgr --immediate add user {','.join(USERS)} account=root")
        self.run("sacctmgr --immediate modify user root set fairshare=0")
        self.restart()
        self._start("slurmd", "-D", "-N", "node")
        self.wait_for(lambda: self.run("sinfo --noheader --format=%t").strip() == "idle")

    def stop(self) -> None:
        for name in reversed(list(self.daemons)):
            self._stop(name)

    def _write(self, name: str, more: str = "") -> None:
        (self.folder / name).write_text((TEMPLATES / name).read_text().format(**self.values) + more)

    def _start(self, name: str, *arguments: str, **environment: str) -> None:
        with (self.folder / f"{name}.log").open("ab") as log:
            self.daemons[name] = subprocess.Popen(
                [name, *arguments], env=self.environment | environment, cwd=self.folder, stdout=log, stderr=log
            )

    def _stop(self, name: str) -> None:
        if daemon := self.daemons.pop(name, None):
            daemon.terminate()
            try:
                daemon.wait(PATIENCE)
            except subprocess.TimeoutExpired:
                daemon.kill()


@contextmanager
def local_slurm(folder: Path) -> Iterator[LocalSlurm]:
    programs = ("slurmctld", "slurmd", "slurmdbd", "sprio", "munged", "mariadbd")
    if os.geteuid() or not _faketime() or not all(shutil.which(name, path="/usr/sbin:/usr/bin") for name in programs):
        raise SystemExit(f"Run this as root, in a container or a spare machine, after: apt-get install {PACKAGES}")
    if not ipaddress.ip_address(socket.gethostbyname(socket.gethostname())).is_loopback:
        raise SystemExit("Slurm listens at the address of this machine's name. Make that 127.0.0.1 in /etc/hosts.")
    slurm = LocalSlurm(folder)
    try:
        slurm.start()
        yield slurm
    finally:
        slurm.stop()


def _faketime() -> Path | None:
    return next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
