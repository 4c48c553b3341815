package venv

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
)

// Spec says what an environment holds.
type Spec struct {
	// Python is a version such as "3.12", a range such as ">=3.11", or an interpreter's path. If it is empty, any Python 3 will do.
	Python string `json:"python,omitempty"`
	// Requirements are lines of a requirements file.
	Requirements []string `json:"requirements,omitempty"`
}

// ErrNoMetadata is the error of Read for a script that has no inline metadata.
var ErrNoMetadata = errors.New("it has no block of inline metadata, from `# /// script` to `# ///`")

var (
	// scriptBlock matches a script's inline metadata, as PEP 723 defines it.
	scriptBlock = regexp.MustCompile(`(?m)^# /// script\n((?:#(?: .*)?\n)*)# ///$`)
	blockPrefix = regexp.MustCompile(`(?m)^# ?`)
	comment     = regexp.MustCompile(`(^|\s)#.*`)
	// ownPackage matches a requirement of shuffled itself. A task needs none, and the public index's package of that name is not ours.
	ownPackage = regexp.MustCompile(`(?i)^\s*shuffled\s*($|[\[(<>=!~@;])`)
	// otherFile matches a line that includes another requirements file, or installs from a path.
	otherFile = regexp.MustCompile(`^(-[rce]|--requirement|--constraint|--editable|[./~]|file:|[\w.-]+/|[^\s:]+\.(whl|zip|tar\.gz)(\s|$)|[^@;]*@\s*(file:|[./~]))`)
)

// Read reads the inline metadata of a script whose name ends in .py, or else a requirements file.
func Read(path string) (s Spec, err error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return s, err
	}
	text := strings.ReplaceAll(strings.TrimPrefix(string(content), "\ufeff"), "\r\n", "\n")
	switch filepath.Ext(path) {
	case ".py":
		s, err = parseScript(text)
	case ".toml", ".lock":
		err = errors.New("it is neither a requirements file nor a script: make one from it with `uv export` or `uv pip compile`")
	default:
		s = parseRequirements(text)
	}
	if err == nil {
		err = s.Check()
	}
	if err != nil {
		return Spec{}, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

func parseRequirements(text string) (s Spec) {
	for line := range strings.Lines(strings.ReplaceAll(comment.ReplaceAllString(text, "$1"), "\\\n", "")) {
		if line = strings.TrimSpace(line); line != "" {
			s.Requirements = append(s.Requirements, line)
		}
	}
	return s
}

func parseScript(text string) (Spec, error) {
	block := scriptBlock.FindStringSubmatch(text)
	if block == nil {
		return Spec{}, ErrNoMetadata
	}
	var metadata struct {
		Python       string   `toml:"requires-python"`
		Dependencies []string `toml:"dependencies"`
		Tool         struct {
			UV struct {
				Sources map[string]struct{} `toml:"sources"`
				Index   []struct{}          `toml:"index"`
			} `toml:"uv"`
		} `toml:"tool"`
	}
	if err := toml.Unmarshal([]byte(blockPrefix.ReplaceAllString(block[1], "")), &metadata); err != nil {
		return Spec{}, fmt.Errorf("its inline metadata is not valid: %w", err)
	}
	// Ignoring a package's source would install whatever the public index has under that name.
	delete(metadata.Tool.UV.Sources, "shuffled")
	if len(metadata.Tool.UV.Sources) > 0 || len(metadata.Tool.UV.Index) > 0 {
		return Spec{}, errors.New("tool.uv.sources and tool.uv.index are not supported: write `NAME @ URL` among the dependencies, or use a requirements file")
	}
	return Spec{Python: metadata.Python, Requirements: metadata.Dependencies}, nil
}

func (s Spec) withoutShuffled() Spec {
	s.Requirements = slices.DeleteFunc(slices.Clone(s.Requirements), ownPackage.MatchString)
	return s
}

// Check refuses requirements that name other files. The nodes may lack those, and would not notice if their content changed.
func (s Spec) Check() error {
	for line := range strings.Lines(strings.Join(s.withoutShuffled().Requirements, "\n")) {
		if line = strings.TrimSpace(line); otherFile.MatchString(line) {
			return fmt.Errorf("the requirement %q names a local file or folder: list packages by name or URL, "+
				"as `uv pip compile` does, and use --find-links for a folder of wheels that every node has", line)
		}
	}
	return nil
}

// hash names the environment. It covers uv's variables, since they may choose another index, and the platform, since
// machines may share a home folder.
func (s Spec) hash(env []string) string {
	env = slices.DeleteFunc(slices.Clone(env), func(variable string) bool { return !strings.HasPrefix(variable, "UV_") })
	slices.Sort(env)
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %q %q %q", runtime.GOOS, runtime.GOARCH, s.Python, s.Requirements, env))
	return fmt.Sprintf("%x", sum[:16])
}
