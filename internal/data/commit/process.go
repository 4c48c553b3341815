package commit

import (
	"errors"
	"os"
	"syscall"

	"github.com/gofrs/flock"

	"github.com/shuffled/shuffled/internal/data/store"
)

// A process identifies a command that runs a job by itself. If it dies, no cluster is left to abort its job.
type process struct {
	Host string `json:"host"`
	// Boot is the ID of the running kernel, which changes with each restart. Namespace is the PID namespace, on Linux.
	Boot      string `json:"boot,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	PID       int    `json:"pid"`
	// Local says that the claim was made on a disk of the process's own machine.
	Local bool `json:"local,omitempty"`

	// locks are held on the owner files of the claims that are on plain paths, for as long as the process lives.
	locks []*flock.Flock
}

func thisProcess() *process {
	host, _ := os.Hostname()
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return &process{Host: host, Boot: bootID(), Namespace: namespace, PID: os.Getpid()}
}

// lock locks a file until unlock is called or the process dies. Where the file system has no locks it does nothing, and
// dead goes by the PID.
func (p *process) lock(path string) {
	lock := flock.New(path, flock.SetFlag(os.O_RDWR))
	_, _ = lock.TryLock()
	p.locks = append(p.locks, lock)
}

func (p *process) unlock() {
	for _, lock := range p.locks {
		lock.Close()
	}
	p.locks = nil
}

// dead reports whether the process has certainly ended. Only its own machine can tell, because a shared file system may not show one
// machine the locks of another. The lock is better evidence than the PID: it works across containers, and when a PID has been reused.
//
// Two machines may have the same host name, so that proves nothing. A process with another boot ID therefore counts as dead only if
// its claim is on a disk that was local to it and is local here, which means that this machine has restarted.
func (p *process) dead(claimFile string) bool {
	self := thisProcess()
	locked, free := probeLock(claimFile)
	switch {
	case locked:
		return false
	case p.Boot != self.Boot || p.Boot == "":
		return p.Local && free && onLocalDisk(claimFile)
	}
	return free || p.Namespace == self.Namespace && errors.Is(syscall.Kill(p.PID, 0), syscall.ESRCH)
}

// probeLock reports whether a file is known to be locked, or known to be free. It is neither where locks do not work.
func probeLock(path string) (locked, free bool) {
	if !store.IsPlain(path) {
		return false, false
	}
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return !free && err == nil, free
}
