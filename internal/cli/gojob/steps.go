package gojob

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/shuffled/shuffled/internal/exec/command"
	"github.com/shuffled/shuffled/internal/exec/recipe"
	"github.com/shuffled/shuffled/internal/spec"
)

// replyTimeout is long, because the job's own initialization runs before it replies.
const replyTimeout = time.Minute

// Steps asks a job's binary, which must be built for this machine, for its steps. Their inputs are open, and the caller must set their
// Program.Binaries.
func Steps(ctx context.Context, binary string, params map[string]string) ([]spec.Step, error) {
	asking, cancel := context.WithTimeoutCause(ctx, replyTimeout, errors.New("no answer within a minute"))
	defer cancel()
	reply, log, err := querySteps(asking, binary, params)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, fs.ErrPermission):
		return nil, refuse("%s may not be run: try chmod +x %[1]s", binary)
	case reply.Protocol != spec.Protocol && (reply.Failure != nil || len(reply.Steps) > 0):
		return nil, spec.BinaryMismatch(filepath.Base(binary), reply.Protocol, spec.Protocol)
	case reply.Failure != nil:
		return nil, reply.Failure
	case len(reply.Steps) == 0:
		why := cmp.Or(context.Cause(asking), err, errors.New("it ended before it called jobs.Main"))
		return nil, &spec.Failure{Cause: spec.CauseRequest, Message: filepath.Base(binary) + " did not describe its steps: " + why.Error(), Log: log}
	}
	return reply.Steps, nil
}

// querySteps returns a binary's reply, if it gave one, and the end of what it printed.
func querySteps(ctx context.Context, binary string, params map[string]string) (reply recipe.Reply, log string, err error) {
	question, err := json.Marshal(params)
	if err != nil {
		return reply, "", err
	}
	replies, theirs, err := os.Pipe()
	if err != nil {
		return reply, "", err
	}
	defer replies.Close()
	var printed command.Tail
	job := exec.CommandContext(ctx, binary)
	job.Env = append(job.Environ(), recipe.DescribeVariable+"=1")
	job.Stdin, job.Stdout, job.Stderr, job.ExtraFiles = bytes.NewReader(question), &printed, &printed, []*os.File{theirs}
	job.WaitDelay = time.Second
	err = job.Start()
	theirs.Close()
	if err != nil {
		return reply, "", err
	}
	defer context.AfterFunc(ctx, func() { replies.Close() })() // a child of the job may hold the other end
	if json.NewDecoder(io.LimitReader(replies, spec.MaxDescriptionBytes)).Decode(&reply) != nil {
		reply = recipe.Reply{}
	}
	replies.Close()
	err = job.Wait()
	return reply, string(printed), err
}
