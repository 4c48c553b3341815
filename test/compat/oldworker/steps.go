package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/shuffled/shuffled/test/compat/subset"
)

// steps is the recording of a client's question.
type steps struct {
	Question json.RawMessage `json:"question"`
	Reply    json.RawMessage `json:"reply"`
}

func readQuestion() (question json.RawMessage, path string, err error) {
	var params struct{ Scenario string }
	if err = json.NewDecoder(os.Stdin).Decode(&question); err == nil {
		err = json.Unmarshal(question, &params)
	}
	return question, filepath.Join(folder, params.Scenario, "steps.json"), err
}

func replaySteps(client io.Writer) error {
	var recorded steps
	question, path, err := readQuestion()
	if err := errors.Join(err, load(path, &recorded), subset.Check(recorded.Question, question)); err != nil {
		return err
	}
	return json.NewEncoder(client).Encode(recorded.Reply)
}

func recordSteps(client io.Writer) error {
	question, path, err := readQuestion()
	if err != nil {
		return err
	}
	replies, theirs, err := os.Pipe()
	if err != nil {
		return err
	}
	job := exec.Command(realJob)
	job.Stdin, job.Stderr, job.ExtraFiles = bytes.NewReader(question), os.Stderr, []*os.File{theirs}
	recorded := steps{Question: question}
	if err := errors.Join(job.Run(), theirs.Close(), json.NewDecoder(replies).Decode(&recorded.Reply), save(path, recorded)); err != nil {
		return err
	}
	return json.NewEncoder(client).Encode(recorded.Reply)
}
