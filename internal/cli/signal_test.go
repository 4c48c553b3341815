package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creack/pty"
)

// user runs commands in a folder of their own.
type user struct {
	*testing.T
	dir string
	env []string
}

func newUser(t *testing.T) *user {
	t.Parallel()
	u := &user{T: t, dir: t.TempDir()}
	u.env = append(isolated(u.dir), "PATH="+os.Getenv("PATH"), "TMPDIR="+u.dir+"/.scratch", "TERM=xterm", "WORK="+u.dir)
	u.check(os.Mkdir(u.dir+"/.scratch", 0o755))
	u.write("in.txt", "a line\n")
	return u
}

func (u *user) check(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func (u *user) write(name, content string) {
	u.check(os.WriteFile(filepath.Join(u.dir, name), []byte(content), 0o644))
}

func (u *user) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(u.dir, name))
	return string(content)
}

func (u *user) await(what string, condition func() bool) {
	u.Helper()
	if !eventually(condition) {
		u.Fatal("waited in vain for", what)
	}
}

// transcript collects what a process prints, while it runs.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

type process struct {
	*exec.Cmd
	output transcript
}

func (u *user) command(args ...string) *process {
	p := &process{Cmd: exec.Command("shuffled", args...)}
	p.Dir, p.Env, p.Stdout, p.Stderr = u.dir, u.env, &p.output, &p.output
	u.Cleanup(func() {
		if p.Process != nil && p.ProcessState == nil {
			_, _ = p.Process.Kill(), p.Wait()
		}
	})
	return p
}

func (u *user) start(args ...string) *process {
	p := u.command(args...)
	u.check(p.Start())
	return p
}

func (u *user) wait(p *process, status int, says string) {
	u.Helper()
	_ = p.Wait()
	if p.ProcessState.ExitCode() != status || !strings.Contains(p.output.String(), says) {
		u.Fatalf("%v: %v, want status %d and %q; it printed:\n%s", p.Args, p.ProcessState, status, says, &p.output)
	}
}

func (u *user) startNode() *process {
	node := u.start("start-node", "--bind", "127.0.0.1:0", "--data-dir", "data", "--scratch-dir", "node-scratch")
	address := regexp.MustCompile(`127\.0\.0\.1:[1-9]\d*\s`)
	u.await("the node's address", func() bool { return address.MatchString(node.output.String()) })
	u.env = append(u.env, "SHUFFLED_CLUSTER="+strings.TrimSpace(address.FindString(node.output.String())))
	return node
}

// gatedJob is a job whose mapper notes its own and its worker's process ID, and then waits for the file "go".
func gatedJob(verb string, flags ...string) []string {
	mapper := `echo $$ $PPID >"$WORK/pids"; until [ -e "$WORK/go" ]; do sleep 0.02; done; cat`
	return append([]string{verb, "stream", "--mapper", mapper, "--env", "WORK", "-i", "in.txt", "-o", "out"}, flags...)
}

func (u *user) awaitMapper() {
	u.Helper()
	u.await("the mapper", func() bool { return strings.HasSuffix(u.read("pids"), "\n") })
}

// alive counts a process that only waits to be reaped as dead.
func alive(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return syscall.Kill(pid, 0) == nil && !bytes.Contains(stat, []byte(") Z "))
}

func (u *user) expectNothingLeft() {
	u.Helper()
	for word := range strings.FieldsSeq(u.read("pids")) {
		pid, err := strconv.Atoi(word)
		u.check(err)
		u.await("the end of process "+word, func() bool { return !alive(pid) })
	}
	if _, err := os.Stat(u.dir + "/out"); !errors.Is(err, os.ErrNotExist) {
		u.Error("the output exists")
	}
	if left, _ := os.ReadDir(u.dir + "/.scratch"); len(left) > 0 {
		u.Errorf("the scratch folder holds %v", left)
	}
}

func TestASignalToRunLeavesNothing(t *testing.T) {
	for _, sent := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		t.Run(sent.String(), func(t *testing.T) {
			u := newUser(t)
			run := u.start(gatedJob("run")...)
			u.awaitMapper()
			u.check(run.Process.Signal(sent))
			u.wait(run, exitFailed, "was cancelled")
			u.expectNothingLeft()
		})
	}
}

func TestCtrlCWhileStandardInputIsRead(t *testing.T) {
	u := newUser(t)
	run := u.command("run", "wordcount", "-i", "-", "-o", "out")
	stdin, err := run.StdinPipe()
	u.check(errors.Join(err, run.Start()))
	_, err = stdin.Write(make([]byte, 2<<20)) // more than a pipe holds, so the command is reading by now
	u.check(errors.Join(err, run.Process.Signal(os.Interrupt)))
	u.wait(run, exitFailed, "interrupted")
	u.expectNothingLeft()
}

func TestASignalWhileANamedPipeIsRead(t *testing.T) {
	u := newUser(t)
	u.check(syscall.Mkfifo(u.dir+"/pipe", 0o600))
	run := u.start("run", "wordcount", "pipe", "-o", "out")
	pipe, err := os.OpenFile(u.dir+"/pipe", os.O_WRONLY, 0) // returns once the command has opened it too
	u.check(err)
	defer pipe.Close()
	u.check(run.Process.Signal(syscall.SIGTERM))
	u.wait(run, exitFailed, "interrupted")
	u.expectNothingLeft()
}

func TestAJobThatIsRefusedDoesNotWaitForItsPipe(t *testing.T) {
	u := newUser(t)
	u.check(errors.Join(syscall.Mkfifo(u.dir+"/pipe", 0o600), os.Mkdir(u.dir+"/out", 0o755)))
	u.write("out/part-r-00000", "")
	for flag, says := range map[string]string{"--output=out": "already exists", "--json": "add -o DIR", "--compress=rar": "unknown codec"} {
		u.wait(u.start("run", "sort", "pipe", flag), exitRequest, says)
	}
}

func TestTheNextRunCleansUpAfterOneThatWasKilled(t *testing.T) {
	u := newUser(t)
	run := u.start(gatedJob("run")...)
	u.awaitMapper()
	u.wait(u.start("run", "sort", "in.txt", "-o", "out"), exitRequest, "in use")
	u.check(run.Process.Kill())
	u.wait(run, -1, "")
	u.wait(u.start("run", "sort", "in.txt", "-o", "out"), 0, "succeeded")
	u.check(os.RemoveAll(u.dir + "/out"))
	u.expectNothingLeft()
}

func TestOnlyCtrlCOnSubmitCancelsTheJob(t *testing.T) {
	u := newUser(t)
	node := u.startNode()
	submit := u.start(gatedJob("submit")...)
	u.awaitMapper()
	u.check(submit.Process.Signal(os.Interrupt))
	u.wait(submit, exitFailed, "was cancelled")
	u.expectNothingLeft()

	for _, end := range []struct {
		signal syscall.Signal
		status int
		says   string
	}{{syscall.SIGTERM, exitFailed, "The job goes on"}, {syscall.SIGHUP, exitFailed, "The job goes on"}, {syscall.SIGKILL, -1, ""}} {
		if signal.Ignored(end.signal) {
			t.Logf("skipping the signal %q, which the tests were started to ignore", end.signal)
			continue
		}
		u.check(errors.Join(os.RemoveAll(u.dir+"/pids"), os.RemoveAll(u.dir+"/go"), os.RemoveAll(u.dir+"/out")))
		submit = u.start(gatedJob("submit", "--id", end.signal.String())...)
		u.awaitMapper()
		u.check(submit.Process.Signal(end.signal))
		u.wait(submit, end.status, end.says)
		u.write("go", "")
		u.wait(u.start("wait", end.signal.String()), 0, "succeeded")
		if got := u.read("out/part-r-00000"); got != "a line\n" {
			t.Errorf("after the signal %q the output is %q", end.signal, got)
		}
	}

	u.check(node.Process.Signal(syscall.SIGTERM))
	u.wait(node, 0, "")
}

func TestATerminalGetsBarsAndNoEscapeOfTheUsers(t *testing.T) {
	u := newUser(t)
	u.write("in.txt", "\x1b]0;title\a\n")
	args := gatedJob("run")
	run := u.command(args[:len(args)-2]...)
	run.Stdout, run.Stderr = nil, nil
	terminal, err := pty.Start(run.Cmd)
	if err != nil {
		t.Skip("no pseudo-terminal:", err)
	}
	defer terminal.Close()
	var reading sync.WaitGroup
	reading.Go(func() { _, _ = io.Copy(&run.output, terminal) })
	u.await("the bars", func() bool { return strings.Contains(run.output.String(), "reduce ") })
	u.write("go", "")
	reading.Wait()
	u.wait(run, 0, `\x1b]0;title\a`)
	if strings.Contains(run.output.String(), "\x1b]") {
		t.Errorf("the input's escape reached the terminal: %q", &run.output)
	}
}
