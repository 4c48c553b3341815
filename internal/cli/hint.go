package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/shuffled/shuffled/internal/api"
	"github.com/shuffled/shuffled/jobs/stream"
)

// withFileHint adds to a failed job's error what only this machine knows: that the file which a command stumbled over
// lies here and was not shipped, or was shipped without its run bit or with Windows' line endings.
func withFileHint(err error, failure *api.Failure, job *api.Job) error {
	if failure == nil || job == nil {
		return err
	}
	for _, word := range commandWords(job) {
		if !strings.Contains(failure.Log, filepath.Base(word)) || !filepath.IsLocal(word) {
			continue
		}
		top, _, _ := strings.Cut(filepath.Clean(word), "/")
		at := slices.IndexFunc(job.Files, func(file api.File) bool { return file.Name == top })
		info, statErr := os.Stat(word)
		switch {
		case at < 0 && statErr == nil && info.Mode().IsRegular():
			return fmt.Errorf("%w\nTasks run in a folder of their own: add --file %s to put it there", err, top)
		case at >= 0 && job.Files[at].Archive == "" && !job.Files[at].Executable && strings.Contains(failure.Log, word+": Permission denied"):
			return fmt.Errorf("%w\n%s lacks its run bit: try chmod +x %[2]s", err, top)
		case at >= 0 && statErr == nil && info.Mode().IsRegular() && interpreterEndsInCR(word):
			return fmt.Errorf("%w\nThe #! line of %s ends in CRLF, so its interpreter may not be found: save it with LF endings", err, word)
		}
	}
	return err
}

func interpreterEndsInCR(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	line, _ := bufio.NewReader(file).ReadSlice('\n')
	return bytes.HasPrefix(line, []byte("#!")) && bytes.HasSuffix(line, []byte("\r\n"))
}

func commandWords(job *api.Job) []string {
	var words []string
	for _, step := range job.Steps {
		var options stream.Options
		if step.Program.Builtin == streamJob && json.Unmarshal(step.Program.Config, &options) == nil {
			commands := options.Mapper + " " + options.Combiner + " " + options.Reducer
			words = append(words, strings.FieldsFunc(commands, func(r rune) bool { return strings.ContainsRune(" \t\n'\"|;&<>()=", r) })...)
		}
	}
	return words
}
