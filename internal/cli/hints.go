package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/shuffled/shuffled/internal/client/describe"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/jobs/stream"
)

// A hint is advice about a likely mistake in a job's commands, found by looking at their files on this machine. The mistake may be
// harmless, so the advice is shown only if the job fails with inMessage in its error and inLog in its log.
type hint struct {
	inMessage, inLog string
	advice           string
}

// withHint appends to a failed job's error the advice of the first hint that matches the failure.
func withHint(err error, failure *spec.Failure, hints []hint) error {
	for _, hint := range hints {
		if failure != nil && strings.Contains(failure.Log, hint.inLog) && strings.Contains(failure.Message, hint.inMessage) {
			return fmt.Errorf("%w\n%s", err, hint.advice)
		}
	}
	return err
}

func findHints(draft *describe.Draft) (hints []hint) {
	cut := func(text, at string) []string {
		return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(at, r) })
	}
	for _, step := range draft.Job.Steps {
		var options stream.Options
		if step.Program.Builtin != streamJob || json.Unmarshal(step.Program.Config, &options) != nil {
			continue
		}
		for _, command := range []string{options.Mapper, options.Combiner, options.Reducer} {
			hints = append(hints, quotingHints(command, step.Inputs)...)
			for _, simple := range cut(command, "|;&(\n") {
				for i, word := range cut(simple, " \t'\"<>)=") {
					hints = append(hints, wordHints(draft, word, i == 0)...)
				}
			}
		}
	}
	if slices.ContainsFunc(draft.Job.Steps, func(step spec.Step) bool { return step.Program.Builtin == streamJob }) {
		hints = append(hints, hint{inMessage: "exit status 127",
			advice: "A program, or the interpreter on its #! line, was not found: install it on every node, or ship it with --file"},
			hint{inLog: "ModuleNotFoundError", advice: "Ship a module of your own with --file, or list a package in the file of --requirements"})
	}
	return hints
}

// quotingHints detects an unquoted --mapper python3 map.py, where the script has been taken for an input.
func quotingHints(command string, inputs []spec.Input) []hint {
	at := slices.IndexFunc(inputs, func(input spec.Input) bool { return isScript(input.Path) })
	if at < 0 || command == "" || strings.ContainsAny(command, " .") {
		return nil
	}
	script := filepath.Base(inputs[at].Path)
	return []hint{{inMessage: "`" + command + "`",
		advice: fmt.Sprintf("%s was read as an input: put the whole command in quotes, as in '%s %[1]s'", script, command)}}
}

func isScript(path string) bool {
	return slices.Contains([]string{".py", ".sh", ".rb", ".pl", ".js", ".awk", ".R"}, filepath.Ext(path))
}

// wordHints checks the file that a word of a command may name. If it is the first word, the shell will execute it.
func wordHints(draft *describe.Draft, word string, first bool) []hint {
	shipped := func(name string) (spec.File, bool) {
		if at := slices.IndexFunc(draft.Job.Files, func(file spec.File) bool { return file.Name == name }); at >= 0 {
			return draft.Job.Files[at], true
		}
		return spec.File{}, false
	}
	base := filepath.Base(word)
	top, _, _ := strings.Cut(filepath.Clean(word), "/")
	file, isShipped := shipped(top)
	info, err := os.Stat(word)
	isHere := err == nil && info.Mode().IsRegular()
	switch _, baseIsShipped := shipped(base); {
	case isShipped && file.Archive == "":
		return programHints(word, first, file.Executable, func() (io.ReadCloser, error) { return draft.Open(file.Blob) })
	case !isHere:
		return nil
	case isShipped || filepath.IsAbs(word):
		return programHints(word, first, info.Mode()&0o111 != 0, func() (io.ReadCloser, error) { return os.Open(word) })
	case baseIsShipped:
		return []hint{{inLog: base, advice: fmt.Sprintf("Tasks find a shipped file by its name alone: write %s in place of %s", base, word)}}
	case filepath.IsLocal(word):
		return []hint{{inLog: base, advice: "Tasks run in a folder of their own: add --file " + top + " to put it there"}}
	}
	return nil
}

// programHints detects what would keep a script from starting: no execute permission, no #! line, or CRLF line endings.
func programHints(word string, first, executable bool, open func() (io.ReadCloser, error)) []hint {
	if !executable {
		return []hint{{inLog: word + ": Permission denied", advice: fmt.Sprintf("%s lacks its run bit: try chmod +x %[1]s", filepath.Clean(word))}}
	}
	file, err := open()
	if err != nil {
		return nil
	}
	defer file.Close()
	line, _ := bufio.NewReader(file).ReadSlice('\n')
	switch named := bytes.HasPrefix(line, []byte("#!")); {
	case first && named && bytes.HasSuffix(line, []byte("\r\n")):
		return []hint{{inMessage: word, advice: "The #! line of " + word + " ends in CRLF, so its interpreter may not be found: save it with LF endings"}}
	case first && !named && !bytes.Contains(line, []byte{0}) && filepath.Ext(word) != ".sh":
		return []hint{{inLog: filepath.Base(word) + ":",
			advice: word + " has no #! line, so sh ran it: if it is no shell script, start it with one such as #!/usr/bin/env python3"}}
	}
	return nil
}
