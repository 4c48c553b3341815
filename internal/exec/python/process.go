package python

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/shuffled/shuffled/internal/exec/command"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/exec/venv"
	"github.com/shuffled/shuffled/internal/spec"
)

// Runtime is the shipped folder that holds the shuffled package and cloudpickle, so that no node has to install them.
const Runtime = "python-runtime"

// Interpreter says which Python runs a job's functions.
type Interpreter struct {
	// Version is the client's, as MAJOR.MINOR. A pickled function runs on no other.
	Version string `json:"version" yaml:"version"`
	// Path is the client's own interpreter, if the job runs on its machine.
	Path string `json:"path,omitempty" yaml:"path"`
	// Requirements are the lines of a requirements.txt. If there are any, each node builds an environment of them.
	Requirements []string `json:"requirements,omitempty" yaml:"requirements"`
	// Installed takes their place if the interpreter at Path has them all. Only --cache uses it, to notice an upgrade.
	Installed []string `json:"installed,omitempty" yaml:"installed"`
}

// Check makes sure that this node can run the interpreter, and builds its environment.
func (i Interpreter) Check(c *task.Context) error {
	_, release, err := i.find(c)
	if err == nil {
		release()
	}
	return err
}

// find returns the interpreter's path, which stays valid until release is called.
func (i Interpreter) find(c *task.Context) (path string, release func(), err error) {
	if len(i.Requirements) > 0 {
		env, err := venv.Open(c, venv.Spec{Python: cmp.Or(i.Path, i.Version), Requirements: i.Requirements})
		if err != nil {
			return "", nil, err
		}
		return env.Python(), env.Close, nil
	} else if i.Path != "" {
		return i.Path, func() {}, nil
	}
	installed := Installed(c.Env)
	if path = installed[i.Version]; path == "" {
		return "", nil, WrongVersion(c.Node, i.Version, Versions(installed))
	}
	return path, func() {}, nil
}

// process is a running Python, which serves one task at a time.
type process struct {
	job      string
	cmd      *exec.Cmd
	to, from *os.File
	replies  *bufio.Reader
	releases []func()
	// The buffers are kept from task to task.
	payload, pickles []byte
	unpickler        unpickler
}

// idle is the process that a worker keeps between its tasks. It ends with the worker, when its pipes close.
var idle struct {
	sync.Mutex
	*process
}

// takeProcess returns the idle process of the task's job, or else starts one.
func takeProcess(c *task.Context, interpreter Interpreter) (*process, error) {
	idle.Lock()
	p := idle.process
	idle.process = nil
	idle.Unlock()
	if p != nil && p.job == c.Job.ID {
		return p, nil
	} else if p != nil {
		p.stop()
	}
	return startProcess(c, interpreter)
}

// keep saves the process for the next task. That is possible only in a worker, where all tasks log to standard error.
func (p *process) keep(c *task.Context) {
	idle.Lock()
	defer idle.Unlock()
	if file, _ := c.Log.(*os.File); file == os.Stderr && idle.process == nil {
		idle.process = p
	} else {
		p.stop()
	}
}

// bootstrap puts the runtime in the place of the current folder, which -c makes the first entry of sys.path.
const bootstrap = "import sys; sys.path[:] = [sys.argv.pop(), *filter(None, sys.path)]; from shuffled._worker import serve; serve()"

func startProcess(c *task.Context, interpreter Interpreter) (_ *process, err error) {
	runtime, err := filepath.EvalSymlinks(filepath.Join(c.Dir, Runtime)) // The link goes with this task's folder.
	if err != nil {
		return nil, spec.Failf(spec.CauseRequest, "the job has not shipped %s: start Python steps with the shuffled package", Runtime)
	}
	path, release, err := interpreter.find(c)
	if err != nil {
		return nil, err
	}
	p := &process{job: c.Job.ID, releases: []func(){release}}
	defer func() {
		if err != nil {
			p.stop()
			err = fmt.Errorf("cannot start Python: %w", err)
		}
	}()
	requests, to, err := os.Pipe()
	if p.to = to; err != nil {
		return nil, err
	}
	defer requests.Close()
	from, replies, err := os.Pipe()
	if p.from = from; err != nil {
		return nil, err
	}
	defer replies.Close()
	searchPath := strings.Join(append([]string{filepath.Dir(path)}, command.SearchPath(c.Env)...), ":")
	cmd := &exec.Cmd{
		Path: path, Args: []string{path, "-u", "-c", bootstrap, runtime}, Dir: c.Dir,
		// With a fixed seed, every attempt goes through a set of strings in the same order.
		Env:    slices.Concat([]string{"PYTHONHASHSEED=0"}, c.Env, []string{"PATH=" + searchPath}),
		Stdout: c.Log, Stderr: c.Log, ExtraFiles: []*os.File{requests, replies},
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true}, WaitDelay: time.Second,
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p.cmd, p.replies = cmd, bufio.NewReader(from)
	p.releases = append(p.releases, c.Adopt(cmd.Process.Pid), command.KillWithParent(cmd.Process.Pid))
	return p, nil
}

func (p *process) kill() { _ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL) } // The group may be gone.

// stop ends the process and all that it has started, and waits for it. It may be called again.
func (p *process) stop() {
	if p.cmd != nil && p.cmd.ProcessState == nil {
		p.kill()
		_ = p.cmd.Wait() // ProcessState says how it ended.
	}
	p.to.Close()
	p.from.Close()
	for _, release := range p.releases {
		release()
	}
	p.releases = nil
}
