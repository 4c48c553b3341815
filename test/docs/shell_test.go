package docs

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shuffled/shuffled/test/clustertest"
)

// patience is longer than any loaded machine needs for one block, even with a cold build cache.
const patience = 5 * time.Minute

// shell is the bash of a new user, who has an empty home folder and starts in the repository.
type shell struct {
	home, dir string // dir holds the home folder and the test's own files
	process   *exec.Cmd
	input     io.Writer
	statuses  *bufio.Scanner
	typed     int
}

func newShell(t *testing.T) *shell {
	if clustertest.Raced() {
		t.Skip("skipped: the pages build a binary of their own, which the race detector does not watch")
	}
	s := &shell{dir: t.TempDir(), process: exec.Command("bash")}
	s.home = filepath.Join(s.dir, "home")
	// Go's telemetry would write to the home folder from a process that outlives the test.
	write(t, filepath.Join(s.home, ".config/go/telemetry/mode"), "off")
	s.process.Dir = clustertest.Root()
	s.process.Env = append(offlineGo(t), "PATH="+os.Getenv("PATH"), "HOME="+s.home, "TMPDIR="+t.TempDir(), "PWD="+filepath.Clean(s.process.Dir))
	s.process.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, inErr := s.process.StdinPipe()
	output, outErr := s.process.StdoutPipe()
	if err := errors.Join(inErr, outErr, s.process.Start()); err != nil {
		t.Fatal(err)
	}
	s.input, s.statuses = input, bufio.NewScanner(output)
	t.Cleanup(func() {
		fmt.Fprintln(input, "kill -INT $(jobs -p); wait; exit") // Nodes remove their workers before the folders go.
		defer time.AfterFunc(patience, s.kill).Stop()
		_ = s.process.Wait()
	})
	return s
}

// offlineGo lends the user the Go caches of whoever runs the tests, and no network.
func offlineGo(t *testing.T) []string {
	text, err := exec.Command("go", "env", "-json", "GOCACHE", "GOMODCACHE", "GOFLAGS", "GOTOOLCHAIN").Output()
	var values map[string]string
	if err := errors.Join(err, json.Unmarshal(text, &values)); err != nil {
		t.Fatal(err)
	}
	values["GOFLAGS"] += " -pgo=off" // A profile-guided build could reuse nothing that is in those caches.
	env := []string{"CGO_ENABLED=0", "GOPROXY=off", "GOSUMDB=off"}
	for name, value := range values {
		env = append(env, name+"="+value)
	}
	return env
}

func (s *shell) kill() { _ = syscall.Kill(-s.process.Process.Pid, syscall.SIGKILL) }

// try types commands, and returns an error if any of them fails.
func (s *shell) try(t *testing.T, commands string) (stdout, stderr string, err error) {
	s.typed++
	script := filepath.Join(s.dir, fmt.Sprint(s.typed))
	write(t, script, "trap 'failed=$BASH_COMMAND; trap - ERR; return' ERR\n"+commands+"\ntrap - ERR\n")
	fmt.Fprintf(s.input, "set -o pipefail; failed=; source '%s' </dev/null >'%[1]s.out' 2>'%[1]s.err'; echo \"$?\" $failed\n", script)
	defer time.AfterFunc(patience, s.kill).Stop()
	if !s.statuses.Scan() {
		err = errors.New("the shell has ended")
	} else if status, command, _ := strings.Cut(s.statuses.Text(), " "); status != "0" || command != "" {
		err = fmt.Errorf("%q failed", command)
	}
	out, _ := os.ReadFile(script + ".out")
	log, _ := os.ReadFile(script + ".err")
	return string(out), string(log), err
}

func (s *shell) run(t *testing.T, commands string) (stdout string) {
	t.Helper()
	stdout, stderr, err := s.try(t, commands)
	if err != nil {
		t.Fatalf("%v:\n%s%s", err, stdout, stderr)
	}
	return stdout
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
		t.Fatal(err)
	}
}
