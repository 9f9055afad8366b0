#!/bin/sh
# Runs a command beside a Slurm cluster of one node, whose files are all in FOLDER.
# usage: unshare --net --uts --pid --fork --mount-proc cluster.sh FOLDER COMMAND...
# The daemons have only this namespace's loopback, and end with its first process.
set -eu
folder=$1
shift
PATH=$PATH:/usr/sbin:/sbin

ip link set lo up
# The C library resolves nothing for Slurm while 127.0.0.1 is the only address.
ip address add 127.0.0.2/8 dev lo
hostname localhost
mkdir "$folder/state" "$folder/spool"
mungekey --create --keyfile="$folder/munge.key"
munged --force --key-file="$folder/munge.key" --socket="$folder/munge.socket" \
    --pid-file="$folder/munge.pid" --log-file="$folder/munge.log" --seed-file="$folder/munge.seed"

export SLURM_CONF="$folder/slurm.conf"
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$folder/munge.socket
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
SlurmctldLogFile=$folder/slurmctld.log
SlurmdLogFile=$folder/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4
PartitionName=main Nodes=localhost Default=YES
PartitionName=other Nodes=localhost
END
slurmctld
slurmd

tries=0
until [ "$(sinfo --noheader --partition=main --format=%T)" = idle ]; do
    tries=$((tries + 1))
    if [ "$tries" -gt 600 ]; then
        tail "$folder"/*.log
        exit 1
    fi
    sleep 0.2
done
"$@"
