package gojob

import (
	"bytes"
	"context"
	"debug/buildinfo"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/shuffled/shuffled/internal/exec/recipe"
	"github.com/shuffled/shuffled/internal/spec"
)

// OwnPlatform is this machine's platform, such as linux/amd64.
const OwnPlatform = runtime.GOOS + "/" + runtime.GOARCH

const module = "github.com/shuffled/shuffled"

// IsSource reports whether a path names Go code, and not a binary.
func IsSource(job string) bool {
	info, err := os.Stat(job)
	return err == nil && info.IsDir() || strings.HasSuffix(job, ".go")
}

// OwnBinary returns a binary of a Go job that runs on this machine, which is needed to ask the job for its steps. If job is source code, it
// is built in dir.
func OwnBinary(ctx context.Context, job, dir string) (string, error) {
	if _, err := os.Stat(job); os.IsNotExist(err) {
		return "", refuse("there is no job at %s: a path names a Go package, a binary or a job file", job)
	}
	if IsSource(job) {
		return Build(ctx, job, OwnPlatform, dir)
	}
	platform, err := inspect(job, job)
	if err != nil {
		return "", err
	}
	if platform != OwnPlatform {
		return "", refuse("%s is built for %s, and cannot start on this machine, which is %s: name its Go package, or build it again",
			job, platform, OwnPlatform)
	}
	return filepath.Abs(job)
}

// Build compiles the main package in a folder, or one Go file, for a platform such as linux/amd64.
// It returns the binary, which lies somewhere in dir.
func Build(ctx context.Context, source, platform, dir string) (string, error) {
	dir, err := os.MkdirTemp(dir, "build-")
	if err != nil {
		return "", err
	}
	binary, err := filepath.Abs(filepath.Join(dir, Name(source)))
	if err == nil {
		err = compile(ctx, source, platform, binary)
	}
	if err == nil {
		_, err = inspect(binary, source)
	}
	return binary, err
}

// Name returns the name of the Go job at a path.
func Name(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	return strings.TrimSuffix(filepath.Base(path), ".go")
}

func compile(ctx context.Context, source, platform, binary string) error {
	dir, target := source, "."
	if info, err := os.Stat(source); err == nil && !info.IsDir() {
		dir, target = filepath.Dir(source), "./"+filepath.Base(source)
	}
	system, architecture, _ := strings.Cut(platform, "/")
	// -s -w shrinks the binary and keeps stack traces. -buildvcs=false makes the same source give the same blob in any Git state.
	build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, target)
	build.Dir = dir
	// A static binary runs on any node of its platform. If the user has set CGO_ENABLED, that comes later in the list and wins.
	build.Env = append(append([]string{"CGO_ENABLED=0"}, build.Environ()...), "GOOS="+system, "GOARCH="+architecture)
	build.WaitDelay = time.Second
	output, err := build.CombinedOutput()
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, exec.ErrNotFound):
		return refuse("building %s needs Go, which is not on the PATH: install it, or name a binary that was built elsewhere", source)
	case err != nil:
		return buildFailure(source, dir, string(output), err)
	}
	return nil
}

// buildFailure returns the compiler's output as an error. It replaces Go's advice to `go get` our module, which is not published.
func buildFailure(source, dir, output string, err error) error {
	says := func(texts ...string) bool {
		return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(output, text) })
	}
	const replace = "go mod edit -replace " + module + "=/path/to/your/clone/of/shuffled"
	lacks := func(what string, commands ...string) error {
		return refuse("cannot build %s: %s. In its folder, run:\n  %s", source, what, strings.Join(commands, "\n  "))
	}
	entries, _ := os.ReadDir(dir)
	switch {
	case len(entries) > 0 && !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return filepath.Ext(entry.Name()) == ".go" }):
		return refuse("%s holds no Go files: name a job's main package, and give a folder of data with -i", source)
	case says("go.mod file not found", "cannot find main module"):
		return lacks("it is in no Go module", "go mod init "+Name(dir), replace, "go mod tidy")
	case says("no required module provides package "+module, "replacement directory"):
		return lacks("its go.mod needs a replace line that points at a clone of shuffled", replace, "go mod tidy")
	case says("is replaced but not required", "missing go.sum entry", "updates to go.mod needed"):
		return lacks("its go.mod or go.sum is not up to date", "go mod tidy")
	}
	return &spec.Failure{Cause: spec.CauseRequest, Message: "cannot build " + source + ": " + err.Error(), Log: output}
}

// inspect returns the platform that a job's binary is built for, and refuses a file that is no job. Errors call the file by name.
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
	// The linker keeps this string only in a program that can reach jobs.Main.
	if !bytes.Contains(content, []byte(recipe.DescribeVariable)) {
		return "", refuse("%s is not a shuffled job: its main function must call jobs.Main", name)
	}
	settings := map[string]string{}
	for _, setting := range info.Settings {
		settings[setting.Key] = setting.Value
	}
	return settings["GOOS"] + "/" + settings["GOARCH"], nil
}
