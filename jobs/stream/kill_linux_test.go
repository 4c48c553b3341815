package stream

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// The test runs itself again as a process that is both node and worker, so nobody is left to end the command.
func TestCommandEndsWithAProcessThatIsKilled(t *testing.T) {
	const variable = "TEST_KILLED_FIFO"
	if fifo := os.Getenv(variable); fifo != "" {
		// Input comes only after killWithParent has been set up for the command.
		mapper := "read -r _; exec 3>'" + fifo + "'; sleep 300 | { echo >&3; sleep 300; }"
		trial{Options: Options{Mapper: mapper}, files: one("x\n")}.run(t)
		return
	}
	fifo := filepath.Join(t.TempDir(), "held")
	must(0, syscall.Mkfifo(fifo, 0o600))
	process := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	process.Env = append(os.Environ(), variable+"="+fifo, "TMPDIR="+t.TempDir())
	must(0, process.Start())
	held := must(os.Open(fifo))
	defer held.Close()
	must(bufio.NewReader(held).ReadString('\n'))

	must(0, process.Process.Kill())
	_ = process.Wait()
	must(0, held.SetDeadline(time.Now().Add(time.Minute)))
	if _, err := io.ReadAll(held); err != nil {
		t.Errorf("the command still holds its end of the fifo: %v", err)
	}
}

func TestChildInItsOwnSessionEndsWithTheJob(t *testing.T) {
	fifo := filepath.Join(t.TempDir(), "held")
	must(0, syscall.Mkfifo(fifo, 0o600))
	held := must(os.OpenFile(fifo, os.O_RDONLY|syscall.O_NONBLOCK, 0))
	defer held.Close()
	// The substitution ends once the child is in its own session and holds the fifo.
	mapper := `echo $(setsid sh -c 'echo left; exec sleep 100 >"$0"' '` + fifo + `' &)`
	trial{Options: Options{Mapper: mapper}, files: one("x\n")}.expect(t, "left\n")
	must(0, held.SetDeadline(time.Now().Add(time.Minute)))
	if _, err := io.ReadAll(held); err != nil {
		t.Errorf("the child still holds its end of the fifo: %v", err)
	}
}
