package commit

import (
	"errors"
	"os"
	"syscall"

	"github.com/shuffled/shuffled/internal/data/store"
)

// A process is a command that runs a job by itself, so that nobody else will end the job if it dies.
type process struct {
	Host string `json:"host"`
	// Boot names the running kernel, and Namespace the PID namespace within it. Only Linux has namespaces.
	Boot      string `json:"boot,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	PID       int    `json:"pid"`
	// Local says that the claim was made on a disk of the process's own machine.
	Local bool `json:"local,omitempty"`

	// lock is held, by the process itself, on the claim's file if that is on a plain path.
	locks []*os.File
}

func thisProcess() *process {
	host, _ := os.Hostname()
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return &process{Host: host, Boot: bootID(), Namespace: namespace, PID: os.Getpid()}
}

// hold locks a file until unlock or the process's death.
func (p *process) hold(path string) error {
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	p.locks = append(p.locks, f)
	// Where the file system has no locks, dead fails to take one too, and goes by the PID.
	_ = syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	return nil
}

func (p *process) unlock() {
	for _, lock := range p.locks {
		lock.Close()
	}
	p.locks = nil
}

// dead reports whether the process has certainly ended. Only its own machine can tell, since a shared file system
// may keep each machine's locks apart. The lock works across containers and for a PID that has been reused.
//
// A host name proves nothing, since two machines may have the same. So a process of another boot counts as dead
// only if its claim is on a disk that was local to it and is local here.
func (p *process) dead(claimFile string) bool {
	self, lockErr := thisProcess(), tryLock(claimFile)
	switch {
	case errors.Is(lockErr, syscall.EWOULDBLOCK):
		return false
	case p.Boot != self.Boot || p.Boot == "":
		return p.Local && lockErr == nil && onLocalDisk(claimFile)
	}
	return lockErr == nil || p.Namespace == self.Namespace && errors.Is(syscall.Kill(p.PID, 0), syscall.ESRCH)
}

func tryLock(path string) error {
	if !store.IsPlain(path) {
		return errors.ErrUnsupported
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return syscall.Flock(int(f.Fd()), syscall.LOCK_SH|syscall.LOCK_NB)
}
