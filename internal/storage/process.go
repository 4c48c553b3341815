package storage

import (
	"errors"
	"os"
	"syscall"
)

// A process is a command that runs a job by itself, so that nobody else will end the job if it dies.
type process struct {
	Host string `json:"host"`
	// Namespace is the PID namespace, since two containers may share a host name.
	Namespace string `json:"namespace,omitempty"`
	PID       int    `json:"pid"`

	// lock is held, by the process itself, on the claim's file if that is on a plain path.
	lock *os.File
}

func thisProcess() *process {
	host, _ := os.Hostname()
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return &process{Host: host, Namespace: namespace, PID: os.Getpid()}
}

// hold locks a file until unlock or the process's death.
func (p *process) hold(path string) error {
	p.unlock()
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	p.lock = f
	// Where the file system has no locks, dead fails to take one too, and goes by the PID.
	_ = syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	return nil
}

func (p *process) unlock() {
	if p.lock != nil {
		p.lock.Close()
		p.lock = nil
	}
}

// dead reports whether the process has certainly ended. A lock on the claim's file says so even across containers
// and NFS clients; without one, only the process's own machine can tell.
func (p *process) dead(claimFile string) bool {
	if IsPlain(claimFile) {
		f, err := os.Open(claimFile)
		if err != nil {
			return false
		}
		defer f.Close()
		if err := syscall.Flock(int(f.Fd()), syscall.LOCK_SH|syscall.LOCK_NB); err == nil || errors.Is(err, syscall.EWOULDBLOCK) {
			return err == nil
		}
	}
	self := thisProcess()
	return p.Host == self.Host && p.Namespace == self.Namespace && errors.Is(syscall.Kill(p.PID, 0), syscall.ESRCH)
}
