// Oldworker stands in for a job's binary that was built with an earlier release. It replays what such a binary said
// and wrote, and fails if its client or its node no longer says what was recorded. It imports nothing of the
// product, so it cannot follow a change there.
//
// COMPAT_EXCHANGE names the recording's folder. If COMPAT_RECORD names a real job's binary, the recording is made
// instead, by standing between that binary and its node.
package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

var (
	folder  = os.Getenv("COMPAT_EXCHANGE")
	realJob = os.Getenv("COMPAT_RECORD")
)

func main() {
	describe, work := replaySteps, replayAttempts
	if realJob != "" {
		describe, work = recordSteps, recordAttempts
	}
	err := errors.New("neither a client nor a node has started this process")
	if os.Getenv("SHUFFLED_WORKER") != "" {
		err = work(&node{orders: json.NewDecoder(os.NewFile(3, "orders")), reports: os.NewFile(4, "reports"), position: os.NewFile(5, "position")})
	} else if os.Getenv("SHUFFLED_DESCRIBE_STEPS") != "" {
		err = describe(os.NewFile(3, "reply"))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "a released binary could not work here:", err)
		os.Exit(1)
	}
}

func load[T any](path string, value *T) error {
	text, err := os.ReadFile(path)
	return cmp.Or(err, json.Unmarshal(text, value))
}

func save[T any](path string, value T) error {
	text, err := json.MarshalIndent(value, "", " ")
	return errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, append(text, '\n'), 0o644))
}
