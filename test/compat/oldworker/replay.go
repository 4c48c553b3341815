package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/shuffled/shuffled/test/compat/subset"
)

// exchange is the recording of one attempt.
type exchange struct {
	Heard json.RawMessage `json:"heard"`
	Files []file          `json:"files,omitempty"`
	// Position is the shared page at the attempt's end, without its trailing zeros.
	Position []byte            `json:"position,omitempty"`
	Log      string            `json:"log,omitempty"`
	Reports  []json.RawMessage `json:"reports,omitempty"`
	// Exit is the status of a worker that ended without a result.
	Exit int `json:"exit,omitempty"`
}

// file is one that an attempt left, or a folder. In its path and content, jobWord stands for the job's ID.
type file struct {
	Place   string `json:"place"`
	Path    string `json:"path"`
	Dir     bool   `json:"dir,omitempty"`
	Content []byte `json:"content,omitempty"`
	// Modified is part of a staged part's receipt.
	Modified time.Time `json:"modified,omitzero"`
}

const jobWord = "(job)"

func greetingPath() string { return filepath.Join(folder, "greeting.json") }

func replayAttempts(n *node) error {
	var greeting json.RawMessage
	if err := errors.Join(load(greetingPath(), &greeting), n.report(greeting)); err != nil {
		return err
	}
	for {
		a, err := n.next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = replay(n, a)
		}
		if err != nil {
			return err
		}
	}
}

func replay(n *node, a *attempt) error {
	var recorded exchange
	heard, err := json.Marshal(a.heard)
	if err := errors.Join(err, load(a.recording(), &recorded)); err != nil {
		return err
	}
	if err := subset.Check(recorded.Heard, heard); err != nil {
		return err
	}
	return recorded.play(n, a)
}

// play does what the worker did.
func (e exchange) play(n *node, a *attempt) (err error) {
	for _, f := range e.Files {
		if err := f.restore(a); err != nil {
			return err
		}
	}
	if _, err := n.position.WriteAt(e.Position, 0); err != nil {
		return err
	}
	fmt.Print(e.Log)
	if e.Exit != 0 {
		os.Exit(e.Exit)
	}
	fmt.Print(a.Mark)
	for _, line := range e.Reports {
		err = errors.Join(err, n.report(line))
	}
	return err
}

func (f file) restore(a *attempt) error {
	path := filepath.Join(a.places()[f.Place], strings.ReplaceAll(f.Path, jobWord, a.Run.Job))
	if f.Dir {
		return os.Mkdir(path, 0o755)
	}
	content := bytes.ReplaceAll(f.Content, []byte(jobWord), []byte(a.Run.Job))
	return errors.Join(os.WriteFile(path, content, 0o644), os.Chtimes(path, f.Modified, f.Modified))
}
