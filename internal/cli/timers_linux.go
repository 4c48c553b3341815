package cli

import (
	"os"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// relaxedVariable tells a process that relaxTimers has started it.
const relaxedVariable = "_SHUFFLED_TIMERS_RELAXED"

// relaxTimers lets the kernel fire the timers of a node and its workers up to a millisecond late. Go's runtime otherwise wakes every
// 20 µs after each system call that blocks, which slows a job of many small tasks by a sixth.
//
// A thread inherits this setting, but cannot give it to those that exist already. So the process executes itself again. If that
// fails, the node is only slower.
func relaxTimers(argv []string) {
	self, err := os.Executable()
	if os.Getenv(relaxedVariable) != "" || err != nil {
		_ = os.Unsetenv(relaxedVariable)
		return
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(time.Millisecond), 0, 0, 0) == nil {
		_ = syscall.Exec(self, argv, append([]string{relaxedVariable + "=1"}, os.Environ()...))
	}
}
