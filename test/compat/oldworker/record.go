package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// worker is the real job's process.
type worker struct {
	*exec.Cmd
	orders  *json.Encoder
	reports *json.Decoder
	log     *os.File
}

func startWorker(position *os.File) (*worker, error) {
	theirOrders, orders, err1 := os.Pipe()
	reports, theirReports, err2 := os.Pipe()
	theirLog, err3 := os.CreateTemp("", "log")
	if err := errors.Join(err1, err2, err3); err != nil {
		return nil, err
	}
	log, err := os.Open(theirLog.Name())
	w := &worker{exec.Command(realJob), json.NewEncoder(orders), json.NewDecoder(reports), log}
	w.Stdout, w.Stderr, w.ExtraFiles = theirLog, theirLog, []*os.File{theirOrders, theirReports, position}
	return w, errors.Join(err, w.Start(), theirReports.Close())
}

func recordAttempts(n *node) error {
	w, err := startWorker(n.position)
	if err != nil {
		return err
	}
	var greeting json.RawMessage
	if err := errors.Join(w.reports.Decode(&greeting), save(greetingPath(), greeting), n.report(greeting)); err != nil {
		return err
	}
	for {
		a, err := n.next()
		if err == nil {
			err = record(n, w, a)
		}
		if err != nil {
			return err
		}
	}
}

// record passes nothing on to the node until the attempt is saved, since the node may then end this process.
func record(n *node, w *worker, a *attempt) (err error) {
	var recorded exchange
	if recorded.Heard, err = json.Marshal(a.heard); err != nil {
		return err
	}
	before := a.files()
	if recorded.Reports, err = w.run(a); err != nil {
		_ = w.Wait() // the status is what counts
		recorded.Exit = w.ProcessState.ExitCode()
	}
	recorded.Files = slices.DeleteFunc(a.files(), func(f file) bool {
		return slices.ContainsFunc(before, func(old file) bool { return old.Place == f.Place && old.Path == f.Path })
	})
	page, err1 := io.ReadAll(io.NewSectionReader(n.position, 0, 4096))
	log, err2 := io.ReadAll(w.log)
	recorded.Position, recorded.Log = bytes.TrimRight(page, "\x00"), strings.TrimSuffix(string(log), a.Mark)
	if err := errors.Join(err1, err2, save(a.recording(), recorded)); err != nil {
		return err
	}
	recorded.Files = nil // the real job has written them
	return recorded.play(n, a)
}

// run returns the worker's reports, up to its result.
func (w *worker) run(a *attempt) (reports []json.RawMessage, err error) {
	for _, line := range a.lines {
		err = errors.Join(err, w.orders.Encode(line))
	}
	for last := (struct{ Result json.RawMessage }{}); err == nil && last.Result == nil; {
		var line json.RawMessage
		if err = w.reports.Decode(&line); err == nil {
			reports, err = append(reports, line), json.Unmarshal(line, &last)
		}
	}
	return reports, err
}

func (a *attempt) files() (files []file) {
	for _, place := range []string{"blobs", "dir", "output"} {
		root := a.places()[place]
		_ = filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
			if err != nil {
				return err // the output is not there before it is claimed
			}
			f := file{Place: place, Path: strings.ReplaceAll(path[len(root):], a.Run.Job, jobWord), Dir: info.IsDir()}
			if !f.Dir {
				content, _ := os.ReadFile(path)
				f.Content, f.Modified = bytes.ReplaceAll(content, []byte(a.Run.Job), []byte(jobWord)), info.ModTime().UTC()
			}
			files = append(files, f)
			return nil
		})
	}
	return files
}
