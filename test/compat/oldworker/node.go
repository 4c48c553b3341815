package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// node is the other end of the protocol.
type node struct {
	orders            *json.Decoder
	reports, position *os.File
}

func (n *node) report(line json.RawMessage) error { return json.NewEncoder(n.reports).Encode(line) }

// attempt is what a node has said about one.
type attempt struct {
	Mark string
	Run  struct {
		Job, Description, Attempt, Blobs, Dir string
		Maps                                  int
		Credential                            []byte
	}
	job struct {
		Params struct{ Scenario string }
		Output struct{ Path string }
	}
	// lines are the orders as they came, and sources the maps' outputs in order.
	lines   []json.RawMessage
	sources []source
	heard   heard
}

type source struct {
	Attempt, Addr, Dir string
	IndexSum           uint32 `json:"index_sum"`
}

// heard is all that a node gave an attempt, without the values that differ from run to run.
type heard struct {
	Order       any   `json:"order"`
	Description any   `json:"description"`
	Sources     []any `json:"sources,omitempty"`
	// Local is each map's output in the folder that its source names, and Fetched the same from the node's port.
	Local   [][]byte `json:"local,omitempty"`
	Fetched [][]byte `json:"fetched,omitempty"`
}

// task is the attempt's ID without the part that tells attempts apart.
func task(attempt string) string { return attempt[:max(0, strings.LastIndex(attempt, "-"))] }

func (a *attempt) recording() string {
	return filepath.Join(folder, a.job.Params.Scenario, task(a.Run.Attempt)+".json")
}

// places are the folders in which an attempt leaves files.
func (a *attempt) places() map[string]string {
	return map[string]string{"blobs": a.Run.Blobs, "dir": a.Run.Dir, "output": a.job.Output.Path}
}

// next reads an attempt's orders: for a reducer, until it has a source for every map.
func (n *node) next() (*attempt, error) {
	a := new(attempt)
	for a.Run.Attempt == "" {
		if err := n.read(a, a); err != nil {
			return nil, err
		}
	}
	var description json.RawMessage
	if err := errors.Join(load(filepath.Join(a.Run.Blobs, a.Run.Description), &description), json.Unmarshal(description, &a.job)); err != nil {
		return nil, err
	}
	a.heard = heard{Order: steady(a.lines[len(a.lines)-1]), Description: steady(description)}
	if !strings.Contains(a.Run.Attempt, "-reduce-") {
		return a, nil
	}
	if err := n.awaitSources(a); err != nil {
		return nil, err
	}
	return a, a.fetch()
}

func (n *node) read(a *attempt, into any) error {
	var line json.RawMessage
	if err := n.orders.Decode(&line); err != nil {
		return err
	}
	a.lines = append(a.lines, line)
	return json.Unmarshal(line, into)
}

func (n *node) awaitSources(a *attempt) error {
	byMap := map[string]json.RawMessage{}
	for len(byMap) < a.Run.Maps {
		var news struct{ Sources []json.RawMessage }
		if err := n.read(a, &news); err != nil {
			return err
		}
		if line := a.lines[len(a.lines)-1]; news.Sources == nil && string(line) != "{}" {
			return fmt.Errorf("a reducer waits for sources, and gets %s", line)
		}
		for _, text := range news.Sources {
			var s source
			if err := json.Unmarshal(text, &s); err != nil || s.Attempt == "" {
				return errors.Join(err, errors.New("a source names no attempt"))
			}
			byMap[task(s.Attempt)] = text
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byMap)) {
		var s source
		_ = json.Unmarshal(byMap[name], &s) // as above
		a.sources, a.heard.Sources = append(a.sources, s), append(a.heard.Sources, steady(byMap[name]))
	}
	return nil
}

// steady decodes valid JSON, and keeps only the type of what differs from run to run.
func steady(text json.RawMessage) (value any) {
	_ = json.Unmarshal(text, &value)
	blank(value)
	return value
}

func blank(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			blank(item)
		}
	case map[string]any:
		for key, item := range value {
			switch key {
			case "scratch_free", "witnesses": // which a node may leave out
				delete(value, key)
			case "id", "job", "description", "attempt", "mark", "path", "blobs", "dir", "job_dir", "addr", "credential", "memory", "peers", "binaries":
				value[key] = typeOf(item)
			default:
				blank(item)
			}
		}
	}
}

func typeOf(value any) string {
	switch value.(type) {
	case string:
		return "(text)"
	case float64:
		return "(number)"
	case map[string]any:
		return "(object)"
	}
	return "(other)"
}
