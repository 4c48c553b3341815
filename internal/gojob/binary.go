package gojob

import (
	"bytes"
	"cmp"
	"context"
	"debug/buildinfo"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/shuffled/shuffled/internal/api"
	"github.com/shuffled/shuffled/internal/recipe"
)

// Build compiles the main package in a folder, or one Go file, for a platform such as linux/amd64.
func Build(ctx context.Context, source, platform, binary string) error {
	binary, err := filepath.Abs(binary)
	if err != nil {
		return err
	}
	dir, target := source, "."
	if info, err := os.Stat(source); err == nil && !info.IsDir() {
		dir, target = filepath.Dir(source), "./"+filepath.Base(source)
	}
	system, architecture, _ := strings.Cut(platform, "/")
	// Stack traces survive -s -w. Without the repository's state in it, the same code gives the same blob.
	build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, target)
	build.Dir = dir
	// A static binary starts on any node of its platform. The user's own CGO_ENABLED comes later, and so wins.
	build.Env = append(append([]string{"CGO_ENABLED=0"}, build.Environ()...), "GOOS="+system, "GOARCH="+architecture)
	build.WaitDelay = time.Second
	output, err := build.CombinedOutput()
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, exec.ErrNotFound):
		return refuse("building %s needs Go, which is not on the PATH: install it, or name a binary that was built elsewhere", source)
	case err != nil:
		return &api.Failure{Cause: api.CauseRequest, Message: "cannot build " + source + ": " + err.Error(), Log: string(output)}
	}
	_, err = inspect(binary, source)
	return err
}

// Platform returns the platform that a job's binary is built for. It refuses any other file without running it.
func Platform(binary string) (string, error) { return inspect(binary, binary) }

// inspect is Platform for a binary that the user knows by another name.
func inspect(binary, name string) (string, error) {
	info, err := buildinfo.ReadFile(binary)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return "", refuse("cannot read the job: %v", err)
	} else if err != nil {
		return "", refuse("%s is not a Go program: a Go job is a main package, and other programs run by `stream --mapper CMD`", name)
	}
	content, err := os.ReadFile(binary)
	if err != nil {
		return "", refuse("cannot read the job: %v", err)
	}
	// The linker keeps this text only in a program that can reach the code which answers to it.
	if !bytes.Contains(content, []byte(recipe.Question)) {
		return "", refuse("%s is not a shuffled job: its main function must call jobs.Main", name)
	}
	settings := map[string]string{}
	for _, setting := range info.Settings {
		settings[setting.Key] = setting.Value
	}
	return settings["GOOS"] + "/" + settings["GOARCH"], nil
}

// replyTimeout is generous, since a program's own start-up comes before its reply.
const replyTimeout = time.Minute

// Steps asks a job's binary, which must be built for this machine, for its steps. Their inputs are left open,
// and the caller says which blobs hold their program.
func Steps(ctx context.Context, binary string, params map[string]string) ([]api.Step, error) {
	asking, cancel := context.WithTimeoutCause(ctx, replyTimeout, errors.New("no answer within a minute"))
	defer cancel()
	reply, log, err := ask(asking, binary, params)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, fs.ErrPermission):
		return nil, refuse("%s may not be run: try chmod +x %[1]s", binary)
	case reply.Failure != nil:
		return nil, reply.Failure
	case len(reply.Steps) == 0:
		why := cmp.Or(context.Cause(asking), err, errors.New("it ended before it called jobs.Main"))
		return nil, &api.Failure{Cause: api.CauseRequest, Message: filepath.Base(binary) + " did not describe its steps: " + why.Error(), Log: log}
	}
	return reply.Steps, nil
}

// ask returns a binary's reply, if it gave one, and the end of what it printed.
func ask(ctx context.Context, binary string, params map[string]string) (reply recipe.Reply, log string, err error) {
	question, err := json.Marshal(params)
	if err != nil {
		return reply, "", err
	}
	replies, theirs, err := os.Pipe()
	if err != nil {
		return reply, "", err
	}
	defer replies.Close()
	var printed tail
	job := exec.CommandContext(ctx, binary)
	job.Env = append(job.Environ(), recipe.Question+"=1")
	job.Stdin, job.Stdout, job.Stderr, job.ExtraFiles = bytes.NewReader(question), &printed, &printed, []*os.File{theirs}
	job.WaitDelay = time.Second
	err = job.Start()
	theirs.Close()
	if err != nil {
		return reply, "", err
	}
	defer context.AfterFunc(ctx, func() { replies.Close() })() // a child of the job may hold the other end
	if json.NewDecoder(io.LimitReader(replies, api.MaxDescriptionBytes)).Decode(&reply) != nil {
		reply = recipe.Reply{}
	}
	replies.Close()
	err = job.Wait()
	return reply, string(printed), err
}

// tail keeps the last few lines' worth of what is written to it.
type tail []byte

func (t *tail) Write(data []byte) (int, error) {
	*t = append(*t, data...)
	*t = (*t)[max(0, len(*t)-4096):]
	return len(data), nil
}
