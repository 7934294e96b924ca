"""A real Slurm on loopback, with its own key, ports and state."""

import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from processes import wait_for

PATH = f"{os.environ['PATH']}:/usr/sbin"
IS_INSTALLED = all(shutil.which(name, path=PATH) for name in ("slurmctld", "slurmd", "munged"))
# `one` and `two` are both this machine. `absent` never answers, so its jobs wait for ever.
CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge,cred_expire=5
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
MailProg=/bin/true
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
ReturnToService=2
GresTypes=gpu
NodeName=DEFAULT CPUs=2
NodeName=one NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[1]}
NodeName=two NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[2]}
NodeName=absent NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[3]} \
    CPUs=64 RealMemory=500000 Gres=gpu:5 State=DOWN
PartitionName=main Nodes=one,two Default=YES
PartitionName=gpus Nodes=absent
"""


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


class Cluster:
    def __init__(self):
        self._daemons = {}

    def start(self):
        # Short, since it holds sockets.
        self.folder = folder = Path(tempfile.mkdtemp(prefix="slurm", dir="/tmp"))
        self.variables = {"SLURM_CONF": str(folder / "slurm.conf"), "GLOO_SOCKET_IFNAME": "lo"}
        host, user = socket.gethostname().split(".")[0], pwd.getpwuid(os.getuid()).pw_name
        text = CONFIGURATION.format(folder=folder, ports=free_ports(4), host=host, user=user)
        (folder / "slurm.conf").write_text(text)
        (folder / "key").touch(0o600)
        (folder / "key").write_bytes(os.urandom(128))
        files = [f"--{name}-file={folder}/{name}" for name in ("key", "pid", "seed")]
        self._start("munged", "--foreground", "--force", f"--socket={folder}/munge", *files)
        wait_for((folder / "munge").exists)
        self._start("slurmctld", "-D")
        self._start("slurmd", "-D", "-N", "one")
        self._start("slurmd", "-D", "-N", "two")
        wait_for(lambda: self.ask("sinfo", "-h", "-p", "main", "-o", "%D %t") == "2 idle", 60)

    def close(self):
        for daemon in reversed(self._daemons.values()):
            daemon.terminate()
            daemon.wait()
        shutil.rmtree(self.folder)

    def _start(self, *command):
        with (self.folder / "daemons.log").open("a") as log:
            variables = os.environ | self.variables | {"PATH": PATH}
            self._daemons[command] = subprocess.Popen(
                command, env=variables, stdout=log, stderr=log
            )

    @contextmanager
    def without_controller(self):
        self._daemons["slurmctld", "-D"].terminate()
        self._daemons["slurmctld", "-D"].wait()
        try:
            yield
        finally:
            self._start("slurmctld", "-D")
            wait_for(lambda: self.ask("sinfo", "-h"))
            self.ask("scontrol", "reconfigure")  # or the nodes report back only after minutes

    def ask(self, *command):
        done = subprocess.run(command, env=os.environ | self.variables, capture_output=True)
        return done.stdout.decode().strip()

    def jobs(self):
        """The state of every job so far, by id."""
        lines = self.ask("squeue", "-h", "--array", "--states=all", "-o", "%i %T").splitlines()
        return dict(line.split() for line in lines)

    def clear(self):
        self.ask("scancel", f"--user={os.getuid()}")
        wait_for(lambda: not self.ask("squeue", "-h"))
